import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { classify, type Failure } from "../../src/upstream/failure/classify.js";

const error = (message: string, rest: object = {}) => JSON.stringify({ error: { message, ...rest } });
const tokens = (figures: { limit?: number; promptTokens?: number; countsOutput?: boolean } = {}): Failure => ({
  kind: "overflow",
  unit: "tokens",
  countsOutput: false,
  ...figures,
});
const size: Failure = { kind: "overflow", unit: "size", countsOutput: false };
const OVERFLOW = "The prompt (5000 tokens) does not fit the context window of 4096 tokens.";
const overflow = tokens({ limit: 4096, promptTokens: 5000 });

describe("an overflow", () => {
  test.each<[string, Failure]>([
    [OVERFLOW, overflow],
    ["Conversation has 140,250 tokens, over the limit of 131,072.", tokens({ limit: 131_072, promptTokens: 140_250 })],
    ["Context size 5000 exceeds the maximum 4096", tokens({ limit: 4096 })],
    ["History is larger than the 32k context window", tokens({ limit: 32_000 })],
    ["输入长度 5,000 超过模型最大长度 4,096", overflow],
    ["对话内容太长", tokens()],
    ["Input and max_tokens (5000) exceed the context window (4096)", tokens({ limit: 4096, countsOutput: true })],
    ["The context length was exceeded by 900 tokens", tokens()],
    ["Context window exceeded (4013)", tokens()],
    ["Input too long for model lab-2048", tokens()],
    ["max_tokens must be at least 1, got -52", tokens()],
  ])("is read from: %s", (message, expected) => {
    expect(classify(400, error(message))).toEqual(expected);
  });

  test.each(["context_length_exceeded", "prompt_too_long", 1261])("is known by the code %s alone", (code) => {
    expect(classify(400, error("Nein.", { code }))).toEqual(tokens());
  });

  test("takes figures from fields", () => {
    const fields = { type: "exceed_context_size_error", n_ctx: 4096, n_prompt_tokens: 5000 };
    expect(classify(400, error("No room", fields))).toEqual(overflow);
  });

  test.each([
    ["plain text", OVERFLOW],
    ["an array", `[${error(OVERFLOW)}]`],
    ["a body quoted in a field", error("Upstream failed", { metadata: { raw: error(OVERFLOW) } })],
    ["a body quoted twice in prose", error(`relay: ${error(`backend: ${error(OVERFLOW)} (try 2)`)}`)],
    ["a Python dump", error(`Error code: 400 - {'error': {'message': '${OVERFLOW}'}}`)],
    ["a body that was cut short", error(OVERFLOW).slice(0, -3)],
  ])("is found in %s", (_, body) => {
    expect(classify(400, body)).toEqual(overflow);
  });

  test.each([200, 413, 422, 429, 500])("is one under status %i too", (status) => {
    expect(classify(status, error(OVERFLOW))).toEqual(overflow);
  });

  test("counts tools as input and the completion as output, once in a body that repeats itself", () => {
    const message =
      "Context length exceeded, limit 4096: 3000 in the messages, 500 in the tools, 900 in the completion";
    expect(classify(400, error(message, { details: message }))).toEqual(
      tokens({ limit: 4096, promptTokens: 3500, countsOutput: true }),
    );
  });

  test("does not take a lower bound for the size of the prompt", () => {
    const message = "The context length is 4096 tokens, but you sent at least 3097 input tokens and 1000 output tokens";
    expect(classify(400, error(message))).toEqual(tokens({ limit: 4096, countsOutput: true }));
  });

  test.each([
    [413, ""],
    [400, error("Payload is larger than the allowed 1048576 bytes")],
    [400, error("Too many messages: the maximum is 1000")],
    [400, error("Bad value", { code: "string_above_max_length", param: "messages[2].content" })],
  ])("of bytes or items has no token limit: %i %s", (status, body) => {
    expect(classify(status, body)).toEqual(size);
  });
});

describe("an output budget", () => {
  test.each([
    "max_tokens (9000) is above the maximum of 4096",
    "max_completion_tokens must be at most 4096, which is less than the context window",
    "The maximum tokens you requested exceeds what this model allows (4096)",
    "max_tokens 的取值范围是 [1,4096]",
  ])("past the model's own cap has no limit: %s", (message) => {
    expect(classify(400, error(message))).toEqual({ kind: "output-budget" });
  });

  test("is known by the field that a validator blames", () => {
    const detail = [{ loc: ["body", "max_tokens"], msg: "Input should be less than or equal to 4096", input: 9000 }];
    expect(classify(422, JSON.stringify({ detail }))).toEqual({ kind: "output-budget" });
  });

  test.each<[string, object]>([
    ["max_tokens (9000) exceeds the context length (8192)", {}],
    ["prompt tokens (40) plus max_tokens (8192) exceeds the limit of 8192", { promptTokens: 40 }],
  ])("that collides with the window has the window as its limit: %s", (message, figures) => {
    expect(classify(400, error(message))).toEqual({ kind: "output-budget", limit: 8192, ...figures });
  });
});

describe("a limit on images", () => {
  test.each([
    ["The request has 13 images, which is more than the 12 allowed", 12],
    ["At most 1 image(s) may be provided in one prompt.", 1],
    ["Too many images in request. Max is 10.", 10],
    ["Too many images: 7 images provided, but the model supports a maximum of 6 images.", 6],
    ["Too much media: 0 document pages + 31 images > 30", 30],
    ["Image count 9 exceeds limit 8 per request.", 8],
    ["Exceeded maximum number of images (40) allowed in the request.", 40],
    ["Total number of images exceeds the maximum allowed of 8.", 8],
    ["This model only supports one image per message history", 1],
    ["图片数量超过限制,最多支持5张图片", 5],
    ["messages.3.content.1: an image exceeds the size allowed for many-image requests: 2000 pixels", undefined],
    ["Too many images", undefined],
    ["Multiple images are not supported", undefined],
  ])("is read from: %s", (message, most) => {
    expect(classify(400, error(message))).toEqual({ kind: "image-count", most });
  });

  test("is read from a code, and outweighs a gateway's code for the window", () => {
    const kindOf = (code, message) => classify(400, JSON.stringify({ error: { code, message } })).kind;
    expect(kindOf("media_count_exceeded", "Bad request")).toBe("image-count");
    expect(kindOf("context_length_exceeded", "Too many images")).toBe("image-count");
  });

  test.each([
    ["image exceeds 5 MB maximum: 6500712 bytes > 5242880 bytes", "other"],
    ["At least one of the image dimensions exceeds the max allowed size: 8000 pixels", "other"],
    ["2 images exceed the maximum size of 20 MB", "other"],
    ["This model does not support images", "other"],
    ["You are limited to 50 images per day", "rate-limit"],
    ["The number of images exceeds what the context window can hold", "overflow"],
    ["Your 12 images and text exceed the context window", "overflow"],
  ])("is not read from: %s", (message, kind) => {
    expect(classify(400, error(message)).kind).toBe(kind);
  });
});

describe("a look-alike", () => {
  test.each([
    [429, "Too many tokens for now"],
    [413, "Request too large: 9000 tokens, and your tier has 6000 tokens per minute"],
    [403, "Monthly token limit exceeded"],
    [429, "Rate limit exceeded for the long context window"],
    [200, "请求过于频繁"],
  ])("is a rate limit: %i %s", (status, message) => {
    expect(classify(status, error(message))).toEqual({ kind: "rate-limit" });
  });

  test.each([
    [402, "Prompt tokens exceed the limit of your key"],
    [500, "context deadline exceeded"],
    [504, "The request took too long"],
    [431, "Request header too large"],
    [413, "The image in this request is too large"],
    [400, "Invalid 'messages[3].tool_calls[0].id': string too long"],
    [400, "The context window is too small for this feature"],
    [400, "max_tokens must be greater than 0"],
    [400, "max_tokens is not supported by this model"],
    [500, "failed to allocate the cache: context size too large"],
    [400, "请求超时"],
    [400, ""],
  ])("is nothing that compacting cures: %i %s", (status, message) => {
    expect(classify(status, error(message))).toEqual({ kind: "other" });
  });

  test.each([
    ["a field", JSON.stringify({ detail: [{ msg: "Field required", input: { content: OVERFLOW } }] })],
    ["a huge field", JSON.stringify({ msg: "Field required", input: `${OVERFLOW} `.repeat(50_000) }, null, 2)],
    ["a Python dump", error(`[{'msg': 'Field required', 'input': {'content': '${OVERFLOW}'}}]`)],
    ["a validator's prose", error(`Field required [type=missing, input_value='${OVERFLOW}']`)],
    ["prose, as JSON", error(`Field required [type=missing, input_value='${error(OVERFLOW)}']`)],
    ["a body that was cut short", `{"msg":"Field required","input":"${OVERFLOW}`],
  ])("is not made by the user's own words echoed in %s", (_, body) => {
    expect(classify(422, body)).toEqual({ kind: "other" });
  });
});

describe("a hostile body", () => {
  const words =
    'prompt|context length|exceeds|max_tokens|tokens|limit|is|too long|+|>|(|{|}|[|"|\\|,|.|超过|128k'.split("|");
  const word = fc.oneof(fc.constantFrom(...words), fc.bigInt().map(String), fc.nat(9999).map(String));
  const text = fc.array(word, { size: "medium" }).map((parts) => parts.join(" "));
  const body = fc.oneof(
    text,
    text.map((message) => error(message)),
    fc.json(),
    fc.string({ unit: "binary" }),
  );

  test("yields only positive whole figures, and never throws", () => {
    fc.assert(
      fc.property(fc.constantFrom(200, 400, 413, 429, 500), body, (status, sample) => {
        const figures = Object.values(classify(status, sample)).filter((value) => typeof value === "number");
        expect(figures.filter((figure) => !Number.isSafeInteger(figure) || figure <= 0)).toEqual([]);
      }),
      { seed: 7, numRuns: 3000 },
    );
  });

  test("is read no further than its head", () => {
    fc.assert(
      fc.property(fc.constantFrom(...words, " ", "1", "1,", '{"a":'), (unit) => {
        const filler = `x${unit.repeat(Math.ceil(2_000_000 / unit.length))}`;
        expect(classify(400, `${filler} ${OVERFLOW}`)).toEqual(classify(400, filler));
      }),
      { seed: 7, numRuns: 40 },
    );
  });

  test("is not followed to the bottom of absurd nesting", () => {
    expect(classify(400, `${'{"a":'.repeat(100_000)}${error(OVERFLOW)}${"}".repeat(100_000)}`)).toEqual({
      kind: "other",
    });
  });
});

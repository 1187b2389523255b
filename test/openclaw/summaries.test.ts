import { existsSync, readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { timeoutWithInstantShares } from "../support/clock.js";
import { oversized, viewIn } from "../support/folding.js";
import { assistant, exchanges, filler, toolRound, user } from "../support/histories.js";
import { configWith, rig, startPleat } from "../support/pleat.js";
import { sendJson, startUpstream, summaryOf } from "../support/upstream.js";

const FLAWED = {
  empty: "",
  "cut off": { content: summaryOf("It broke off in mid-wo"), finish_reason: "length" },
  "longer than its input": summaryOf(filler(13_000)),
  "a made-up continuation": "User: And what about goldfish?\nAssistant: They live in ponds.",
  unstructured: "They talked about rivers.",
};

async function fold(compaction, script = {}, history = oversized()) {
  const { upstream, pleat } = await rig({ window: 16_000, config: configWith(compaction), script });
  return { upstream, pleat, answer: await pleat.chat(history), view: viewIn(upstream) };
}

describe("modes", () => {
  test.each(Object.entries(FLAWED))("safeguard regenerates a summary that is %s", async (_, flawed) => {
    const { upstream, view } = await fold(
      {},
      { summary: ({ ordinal }) => (ordinal === 1 ? flawed : summaryOf("A good one.")) },
    );
    expect(upstream.summaries()[1].raw.toString()).toContain("Your last attempt");
    expect(view).toContain("A good one.");
  });

  test.each([
    [{ qualityGuard: { maxRetries: 2 } }, 3],
    [{ qualityGuard: { enabled: false } }, 1],
    [{ mode: "default" }, 1],
  ])("with %j an empty summary is asked for %i times, and never accepted", async (compaction, calls) => {
    const { upstream, answer } = await fold(compaction, { summary: () => "" });
    expect([upstream.summaries().length, answer.action]).toEqual([calls, "degraded"]);
  });

  test("a weak model's prose is mended, and it is not asked twice again", async () => {
    const { upstream, pleat, view } = await fold({}, { summary: () => FLAWED.unstructured });
    expect(view).toContain("## Decisions\nThey talked about rivers.\n## Open TODOs");
    await pleat.chat(oversized(1));
    expect(upstream.summaries()).toHaveLength(3);
  });

  test("a made-up continuation is never taken for prose to mend", async () => {
    const { answer, view } = await fold({}, { summary: () => FLAWED["a made-up continuation"] });
    expect([answer.action, view.includes("goldfish")]).toEqual(["degraded", false]);
  });

  test("what code can mend costs no second call: odd headings, and a missing identifier", async () => {
    const history = [user("Hi."), assistant("The ticket is OPS-4711."), ...oversized()];
    const { upstream, view } = await fold(
      {},
      { summary: () => "**Decisions:** Ship it.\n### open todos\n- Test." },
      history,
    );
    expect(view).toMatch(/## Decisions\nShip it\.\n## Open TODOs\n- Test\.\n## Constraints\/Rules[\s\S]*OPS-4711/);
    expect(upstream.summaries()).toHaveLength(1);
  });

  test.each([
    [{ identifierPolicy: "strict" }, /never shorten or invent/, true],
    [{ identifierPolicy: "off" }, /^(?![\s\S]*never shorten)/, false],
    [{ identifierPolicy: "custom", identifierInstructions: "Keep only ticket keys." }, /Keep only ticket keys/, true],
    [{ customInstructions: "Mind the dates." }, /Mind the dates/, true],
  ])("%j shapes the prompt and the list of identifiers", async (compaction, prompt, listed) => {
    const { upstream, view } = await fold(compaction, {}, [
      user("Hi."),
      assistant("The ticket is OPS-4711."),
      ...oversized(),
    ]);
    expect(upstream.summaries()[0].raw.toString()).toMatch(prompt);
    expect(view.includes("OPS-4711")).toBe(listed);
  });
});

describe("the summary model", () => {
  async function twoProviders(defaults, script = {}) {
    const [main, other] = [await startUpstream(script), await startUpstream()];
    const providers = {
      other: {
        baseUrl: other.url,
        apiKey: "sk-other",
        models: [{ id: "twin" }, { id: "org/small", contextWindow: 4000 }],
      },
    };
    const models = { "other/aliased": { alias: "brief" }, "other/shadowed": { alias: "twin" } };
    const config = { models: { providers }, agents: { defaults: { contextTokens: 16_000, models, ...defaults } } };
    const pleat = await startPleat({ upstream: main, config });
    const asked = (calls) => [...new Set(calls.map(({ body }) => body.model))];
    return { main, other, pleat, askedOf: () => [asked(main.summaries()), asked(other.summaries())] };
  }
  const failing = (status) => ({
    intercept: ({ purpose }, response) => purpose && sendJson(response, status, { error: { message: "No." } }),
  });

  test.each([
    [undefined, [["m"], []]],
    ["other/org/small", [[], ["org/small"]]],
    ["brief", [[], ["aliased"]]],
    ["twin", [[], ["twin"]]],
    ["unlisted", [["unlisted"], []]],
  ])("compaction.model %s asks %j", async (model, expected) => {
    const { pleat, other, askedOf } = await twoProviders({ compaction: { model } });
    expect((await pleat.chat(oversized())).action).toBe("compacted");
    expect(askedOf()).toEqual(expected);
    for (const { headers } of other.requests) expect(headers.authorization).toBe("Bearer sk-other");
  });

  test("chunks fit the summary model's own window", async () => {
    const { pleat, other } = await twoProviders({ compaction: { model: "other/org/small" } });
    await pleat.chat(oversized());
    expect(other.summaries().length).toBeGreaterThan(2);
    for (const { tokens, body } of other.summaries()) expect(tokens + body.max_tokens).toBeLessThanOrEqual(4000);
  });

  test.each([401, 429, 503])("a %i moves on to the fallbacks, for that attempt only", async (status) => {
    const { pleat, main, other } = await twoProviders(
      { model: { primary: "m", fallbacks: ["brief"] } },
      failing(status),
    );
    expect((await pleat.chat(oversized())).action).toBe("compacted");
    main.script.intercept = () => false;
    await pleat.chat(oversized(1));
    expect([main.summaries().length, other.summaries().length, other.turns().length]).toEqual([2, 1, 0]);
  });

  test("a set model has no chain", async () => {
    const defaults = { model: { primary: "m", fallbacks: ["brief"] }, compaction: { model: "unlisted" } };
    const { pleat, askedOf } = await twoProviders(defaults, failing(500));
    expect((await pleat.chat(oversized())).action).toBe("degraded");
    expect(askedOf()).toEqual([["unlisted"], []]);
  });

  test("memoryFlush.model is exact", async () => {
    const defaults = {
      model: { primary: "m", fallbacks: ["twin"] },
      compaction: { memoryFlush: { model: "other/notes" } },
    };
    const { pleat, main, other } = await twoProviders(defaults);
    other.script.intercept = failing(500).intercept;
    expect((await pleat.chat(oversized())).action).toBe("compacted");
    expect([main.flushes(), [...new Set(other.flushes().map(({ body }) => body.model))]]).toEqual([[], ["notes"]]);
  });
});

describe("the memory flush", () => {
  const filesOf = ({ dataDir }) =>
    readdirSync(join(dataDir, "memory"), { recursive: true }).filter((name) => name.endsWith(".md"));
  const noting = { "memory-flush": ({ ordinal }) => `- Durable note ${ordinal}.` };

  test("it reads speech but no tool output, and writes dated files apart per tenant and conversation", async () => {
    const history = [
      user("Look."),
      ...toolRound("a", "f", { secret: "argument" }, "Tool output."),
      assistant("Seen."),
      ...oversized(),
    ];
    const { upstream, pleat } = await fold({}, noting, history);
    expect(upstream.flushes()[0].raw.toString()).toMatch(/Look\.[\s\S]*Seen\./);
    expect(upstream.flushes()[0].raw.toString()).not.toMatch(/Tool output\.|argument/);
    await pleat.chat(oversized(1));
    await pleat.chat(oversized(1), { authorization: "Bearer sk-other" });

    const files = filesOf(pleat);
    expect(files.map((name) => readFileSync(join(pleat.dataDir, "memory", name), "utf8")).sort()).toEqual(
      [1, 2, 3].map((n) => `- Durable note ${n}.\n`),
    );
    expect(new Set(files.map((name) => name.split("/")[0])).size).toBe(2);
    for (const name of files) expect(name).toMatch(/\/\d{4}-\d\d-\d\d\.md$/);
  });

  test("notes ride on in later checkpoints without being summarised again", async () => {
    const { upstream, pleat } = await fold({}, noting);
    await pleat.chat([...oversized(), assistant("OK."), ...exchanges(55, 200, 1), user("More.")]);
    expect(viewIn(upstream)).toContain("- Durable note 1.\n- Durable note 2.");
    for (const { raw } of [...upstream.summaries(), ...upstream.flushes()])
      expect(raw.toString()).not.toContain("Durable note");
  });

  test("a note that nothing in the transcript bears out is dropped", async () => {
    const script = {
      "memory-flush": () => "- The user keeps bees in Ghent.\n- Describe synthetic diamonds.\n- Anything else?",
    };
    const { view } = await fold({}, script, [user("I keep bees in Ghent."), assistant("Nice."), ...oversized()]);
    expect(view).toContain("## Notes\n- The user keeps bees in Ghent.\n\n");
  });

  test("one that hangs does not cost the turn its summary", async () => {
    const { answer } = await fold(
      { timeoutSeconds: timeoutWithInstantShares() },
      { "memory-flush": () => new Promise(() => {}) },
    );
    expect(answer.action).toBe("compacted");
  });

  test.each(["no_reply", "NO REPLY.", "Nothing durable here.\nNO_REPLY"])("%j writes nothing", async (answer) => {
    const { pleat, view } = await fold({}, { "memory-flush": () => answer });
    expect([existsSync(join(pleat.dataDir, "memory")), view.includes("## Notes")]).toEqual([false, false]);
  });

  test("enabled: false asks nothing", async () => {
    expect((await fold({ memoryFlush: { enabled: false } })).upstream.flushes()).toEqual([]);
  });
});

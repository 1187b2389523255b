import OpenAI from "openai";
import { describe, expect, test } from "vitest";
import { eventually } from "../support/clock.js";
import { exchanges, filler, user } from "../support/histories.js";
import { programNamed } from "../support/machine.js";
import { startPleat } from "../support/pleat.js";
import { tokensIn } from "../support/tokens.js";
import { MODEL, SERVERS, WINDOW } from "./servers.js";

const TRUNCATION = "truncating input";
const CAP = 16;
const questions = Array.from({ length: 45 }, (_, n) => `Question ${n}. ${filler(150, n)}`);

const clientAt = ({ url }) => new OpenAI({ baseURL: url, apiKey: "sk-test", maxRetries: 0 });

/** Each sends a history, and gives the items to add to it, the prompt's true size and Pleat's headers. */
const ROUTES = {
  async chat(client, messages, stream: boolean) {
    const request = { model: MODEL, messages, max_tokens: CAP, stream };
    const { data, response } = await client.chat.completions
      .create(stream ? { ...request, stream_options: { include_usage: true } } : request)
      .withResponse();
    let [content, usage] = ["", undefined];
    for await (const part of stream ? data : [data]) {
      content += (part.choices[0]?.delta ?? part.choices[0]?.message)?.content ?? "";
      usage = part.usage ?? usage;
    }
    return { items: [{ role: "assistant", content }], tokens: usage.prompt_tokens, headers: response.headers };
  },

  async responses(client, history, stream: boolean) {
    // llama-server wants a type on every assistant message.
    const input = history.map((item) => ({ type: "message", ...item }));
    const request = { model: MODEL, input, max_output_tokens: CAP, stream };
    const { data, response } = await client.responses.create(request).withResponse();
    let last = data;
    if (stream) for await (const event of data) last = event.response;
    // Ollama ends an empty stream with a null output.
    return { items: last.output ?? [], tokens: last.usage.input_tokens, headers: response.headers };
  },
};

function start(program: string, { skip }) {
  if (programNamed(program)) return SERVERS[program]();
  console.warn(`${program} is not on PATH, so its live test is skipped.`);
  return skip();
}

describe.each(Object.keys(SERVERS))("%s", (program) => {
  test.for(Object.keys(ROUTES))(
    "a conversation of ten windows runs on %s, with no window set",
    async (route, context) => {
      const server = await start(program, context);
      const pleat = await startPleat({ upstream: server });
      const client = clientAt(pleat);
      const history = [{ role: "system", content: "Be brief." }];
      const turns = [];
      for (const [n, question] of questions.entries()) {
        history.push(user(question));
        turns.push(await ROUTES[route](client, history, n % 2 === 1));
        history.push(...turns.at(-1).items);
      }
      await pleat.close();

      // The first prompt, as the server counted it, gives the size of the questions alone.
      const size = (turns[0].tokens / tokensIn(questions[0])) * tokensIn(questions.join(" "));
      expect(size).toBeGreaterThan(10 * WINDOW);
      const told = (name) => turns.map(({ headers }) => headers.get(name));
      expect(new Set(told("x-pleat-window"))).toEqual(new Set([`${WINDOW}`]));
      expect(new Set(told("x-conversation-id")).size).toBe(1);
      expect(Number(told("x-pleat-compactions").at(-1))).toBeGreaterThan(9);
      // Each server answers Pleat's own calls. A summary is used, and babble is turned down for a digest.
      if (server.summarises) expect(told("x-pleat-action")).toContain("reused");
      expect(pleat.logs.some(({ flaw }) => flaw === "no-summary")).toBe(!server.summarises);
      expect(Math.max(...turns.map(({ tokens }) => tokens))).toBeLessThan(WINDOW - CAP);
      // A prompt that the server cut would be counted far below what Pleat sent.
      expect(turns.at(-1).tokens / Number(told("x-pleat-tokens-sent").at(-1))).toBeGreaterThan(0.8);
      expect(server.log()).not.toContain(TRUNCATION);
    },
  );

  test.for(Object.keys(ROUTES))(
    "a first request that is already too long is answered on %s",
    async (route, context) => {
      const server = await start(program, context);
      const pleat = await startPleat({ upstream: server });
      // It would fit by o200k's count, but not by this model's.
      const { tokens } = await ROUTES[route](clientAt(pleat), [...exchanges(10), user("And now?")], true);
      await pleat.close();
      expect(tokens).toBeLessThan(WINDOW - CAP);
      expect(server.log()).not.toContain(TRUNCATION);
    },
  );
});

test.for(Object.keys(SERVERS))(
  "%s takes a history that Pleat carries over from chat to Responses",
  async (program, context) => {
    const pleat = await startPleat({ upstream: await start(program, context) });
    const client = clientAt(pleat).withOptions({
      defaultHeaders: { "x-conversation-id": "kept", "x-pleat-history": "stored" },
    });
    const first = await ROUTES.chat(client, [...exchanges(1), user("And now?")], false);
    expect((await ROUTES.responses(client, [user("Go on.")], false)).tokens).toBeGreaterThan(first.tokens);
  },
);

const direct = () =>
  questions.flatMap((question) => [user(question), { role: "assistant", content: "OK." }]).slice(0, -1);

test.for(Object.keys(ROUTES))(
  "without Pleat, Ollama cuts that conversation on %s and logs it",
  async (route, context) => {
    const server = await start("ollama", context);
    await ROUTES[route](clientAt(server), direct(), false);
    await eventually(() => expect(server.log()).toContain(TRUNCATION));
  },
);

test("without Pleat, llama-server refuses that conversation", async (context) => {
  const server = await start("llama-server", context);
  await expect(ROUTES.chat(clientAt(server), direct(), false)).rejects.toThrow(/exceeds the available context size/);
});

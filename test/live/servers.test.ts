import { describe, expect, test } from "vitest";
import { clientOf } from "../support/client.js";
import { eventually } from "../support/clock.js";
import { bodyIn, sendIn } from "../support/dialects.js";
import { assistant, exchanges, filler, system, toolRound, user } from "../support/histories.js";
import { startPleat } from "../support/pleat.js";
import { tokensIn } from "../support/tokens.js";
import { CAP, ROUTES, routesOf } from "./routes.js";
import { MODEL, PROGRAMS, start, WINDOW } from "./servers.js";

const GENERATING = new Set(Object.values(ROUTES).map(({ path }) => path));

const questionsFor = (window: number) =>
  Array.from({ length: Math.ceil(window / 92) }, (_, n) => `Question ${n}. ${filler(150, n)}`);

describe.each(PROGRAMS)("%s", (program) => {
  test.for(routesOf(program))(
    "a conversation of ten windows runs on %s, with no window set",
    async (route, context) => {
      const { send, path, summaryPath = path, window } = ROUTES[route];
      const server = await start(program, context);
      const pleat = await startPleat({ upstream: server });
      const questions = questionsFor(window);
      const history = [system("Be brief.")];
      const turns = [];
      for (const [n, question] of questions.entries()) {
        history.push(user(question));
        turns.push(await send(pleat, history, { stream: n % 2 === 1 }));
        history.push(...turns.at(-1).items);
      }
      await pleat.close();

      // The first prompt, as the server counted it, gives the size of the questions alone.
      const size = (turns[0].tokens / tokensIn(questions[0])) * tokensIn(questions.join(" "));
      expect(size).toBeGreaterThan(10 * window);
      const told = (name) => turns.map(({ headers }) => headers.get(name));
      expect(new Set(told("x-pleat-window"))).toEqual(new Set([`${window}`]));
      expect(new Set(told("x-conversation-id")).size).toBe(1);
      expect(Number(told("x-pleat-compactions").at(-1))).toBeGreaterThan(9);
      // Each server answers Pleat's own calls. A summary is used, and babble is turned down for a digest.
      if (server.summarises) expect(told("x-pleat-action")).toContain("reused");
      expect(pleat.logs.some(({ flaw }) => flaw === "no-summary")).toBe(!server.summarises);
      const largest = Math.max(...turns.map(({ tokens }) => tokens));
      expect(largest).toBeLessThan(window - CAP);
      expect(largest).toBeGreaterThan(window / 2);
      // A prompt that the server cut would be counted far below what Pleat sent.
      expect(turns.at(-1).tokens / Number(told("x-pleat-tokens-sent").at(-1))).toBeGreaterThan(0.8);

      // What the server got beyond the turns are Pleat's summary calls.
      const calls = () => server.posts().filter((posted) => GENERATING.has(posted));
      await eventually(() => expect(calls().length).toBeGreaterThan(turns.length));
      expect(new Set(calls())).toEqual(new Set([path, summaryPath]));
      expect(server.cuts()).toEqual([]);
      if (server.loads) expect(server.loads()).toBe(1);
    },
  );

  test.for(routesOf(program))("a first request that is already too long is answered on %s", async (route, context) => {
    const { send, path, window } = ROUTES[route];
    const server = await start(program, context);
    const pleat = await startPleat({ upstream: server });
    // It would fit by o200k's count, but not by this model's.
    const { tokens } = await send(pleat, [...exchanges(10), user("And now?")], { stream: true });
    await pleat.close();
    expect(tokens).toBeLessThan(window - CAP);
    await eventually(() => expect(server.posts()).toContain(path));
    expect(server.cuts()).toEqual([]);
    if (server.loads) expect(server.loads()).toBe(1);
  });

  test.for(routesOf(program).filter((route) => route !== "chat" && !route.includes("num_ctx")))(
    "it takes a history that Pleat carries over from chat to %s",
    async (route, context) => {
      const pleat = await startPleat({ upstream: await start(program, context) });
      // A tenant goes by its key, whichever header brings it.
      const headers = { authorization: "Bearer sk-test", "x-conversation-id": "kept", "x-pleat-history": "stored" };
      const first = await ROUTES.chat.send(pleat, [...exchanges(1), user("And now?")], { headers });
      expect((await ROUTES[route].send(pleat, [user("Go on.")], { headers })).tokens).toBeGreaterThan(first.tokens);
    },
  );
});

test.for([
  ["llama-server", "messages", { max_tokens: CAP }],
  ["ollama", "messages", { max_tokens: CAP }],
  ["ollama", "ollama", { options: { num_predict: CAP } }],
])(
  "%s takes a tool loop that is folded inside its turn, in the %s dialect",
  async ([program, dialect, cap], context) => {
    const server = await start(program, context);
    const pleat = await startPleat({ upstream: server });
    const loop = Array.from({ length: 10 }, (_, n) => toolRound(`call_${n}`, "read", { page: n }, filler(120, n)));
    const history = [system("Be brief."), user("Read every page."), ...loop.flat()];
    const { error, headers } = await sendIn(dialect, pleat, bodyIn(dialect, history, { model: MODEL, ...cap }));
    await pleat.close();
    expect(error).toBeUndefined();
    expect(Number(headers["x-pleat-tokens-sent"])).toBeLessThan(Number(headers["x-pleat-tokens-received"]));
    expect(server.cuts()).toEqual([]);
  },
);

test("count_tokens gives llama-server's own count of the view", async (context) => {
  const server = await start("llama-server", context);
  const pleat = await startPleat({ upstream: server });
  const messages = [...exchanges(10), user("And now?")];
  const { tokens } = await ROUTES.messages.send(pleat, messages);
  const count = async (client) =>
    (await client.request("POST", "/v1/messages/count_tokens", { model: MODEL, messages })).json.input_tokens;
  expect(await count(pleat)).toBe(tokens);
  expect(await count(clientOf(new URL(server.url).origin))).toBeGreaterThan(WINDOW);
});

describe("without Pleat", () => {
  const sendWhole = (server, { send, window }) =>
    send(server, [...questionsFor(window).flatMap((question) => [user(question), assistant("OK.")]), user("And now?")]);

  test.for(routesOf("ollama"))("Ollama cuts that conversation on %s and logs it", async (route, context) => {
    const server = await start("ollama", context);
    expect((await sendWhole(server, ROUTES[route])).tokens).toBeLessThanOrEqual(ROUTES[route].window);
    await eventually(() => expect(server.cuts()).not.toEqual([]));
  });

  test.for(routesOf("llama-server"))("llama-server refuses that conversation on %s", async (route, context) => {
    const server = await start("llama-server", context);
    await expect(sendWhole(server, ROUTES[route])).rejects.toThrow(/exceeds the available context size/);
  });

  test("llama-server logs a reply that the window cuts short", async (context) => {
    const server = await start("llama-server", context);
    const { send, window } = ROUTES.messages;
    // Each letter is a token.
    const { tokens } = await send(server, [user("x")]);
    await send(server, [user("x".repeat(window - tokens - 4))]);
    await eventually(() => expect(server.cuts()).not.toEqual([]));
  });

  test("Ollama loads the model again for a call that lacks the options of the one before", async (context) => {
    const server = await start("ollama", context);
    for (const route of ["/api/chat with a smaller num_ctx", "/api/chat"])
      await ROUTES[route].send(server, [user("Hi.")]);
    await eventually(() => expect(server.loads()).toBe(2));
  });
});

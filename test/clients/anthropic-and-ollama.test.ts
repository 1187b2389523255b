// Anthropic's and Ollama's official libraries, for Node and for Python.
import { ServerResponse } from "node:http";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { filler, toolCall } from "../support/histories.js";
import { configWith, rig, runCli } from "../support/pleat.js";
import { sendFrames, sendJson } from "../support/upstream.js";
import { answers, expectOneConversationReadOnce, questions, reply, TURNS, tool, WINDOW } from "./conversation.js";
import { runApp } from "./run.js";

const HEARTBEAT_MS = 15_000;
const ANTHROPIC = { path: "/v1/messages", model: "claude-sonnet-5-5", ollama: false };
const OLLAMA = { path: "/api/chat", model: "m", ollama: true };

const LIBRARIES = [
  { app: "anthropic.js", route: "create", ...ANTHROPIC },
  { app: "python-anthropic.py", route: "create", ...ANTHROPIC },
  { app: "ollama.js", route: "chat", ...OLLAMA },
  { app: "python-ollama.py", route: "chat", ...OLLAMA },
];
const [ANTHROPICS, OLLAMAS] = [false, true].map((wanted) => LIBRARIES.filter(({ ollama }) => ollama === wanted));
const TOOL_RUNNERS = ANTHROPICS.map((library) => ({ ...library, route: "toolRunner" }));

/** `ask` runs the app to its end, and gives what it printed. An error of the library's own is its last line, as JSON. */
async function rigFor({ app, route, model, ollama }, { script = {}, ...options } = {}) {
  const made = await rig({ window: WINDOW, script: { reply, alternation: true, ollama, ...script }, ...options });
  async function ask(asked: string[], plan = {}) {
    const { stdout, stderr } = await runApp(app, made.pleat, { route, model, stream: true, questions: asked, ...plan });
    expect(stderr).toBe("");
    expect(made.upstream.faults()).toEqual([]);
    return stdout.trimEnd();
  }
  return { ...made, ask };
}

const newKey = async ({ dataDir }) =>
  (await runCli(["keys", "create", "--tenant", "team", "--data-dir", dataDir])).stdout.trim();

describe.each([...LIBRARIES, ...TOOL_RUNNERS])("$app with $route", (library) => {
  test.each([false, true])("runs on past the window, with no error and no cut (streamed: %s)", async (stream) => {
    // Pleat is not told the window. It asks Ollama, and has to run into Anthropic's once.
    const { upstream, pleat, ask } = await rigFor(library, { known: false });
    expect((await ask(questions, { stream })).split("\n")).toEqual(answers);
    await pleat.idle();

    const forms = upstream.turns().map(({ path, body }) => `${path} ${body.stream ?? false}`);
    expect(new Set(forms)).toEqual(new Set([`${library.path} ${stream}`]));
    expect(new Set(upstream.summaries().map(({ path }) => path))).toEqual(new Set([library.path]));
    expect(upstream.truncations()).toEqual([]);

    // A tool runner sends its results alone, to a thread at the provider, until it is told that there is none.
    const requests = pleat.logs.filter(({ msg }) => msg === "request");
    expect(requests.filter(({ status }) => status !== 200)).toHaveLength(library.route === "toolRunner" ? TURNS : 0);
    // Two requests a question, so the client repeated none.
    const actions = requests.filter(({ status }) => status === 200).map(({ action }) => action);
    const times = (action) => actions.filter((taken) => taken === action).length;
    const overflows = library.ollama ? 0 : 1;
    expect(actions).toHaveLength(2 * TURNS);
    expect(upstream.turns()).toHaveLength(2 * TURNS + overflows);
    expect([times("recovered"), times("degraded")]).toEqual([overflows, 0]);
    expect(times("reused")).toBeGreaterThan(2 * times("compacted"));
    await expectOneConversationReadOnce({ upstream, pleat });
  });

  test.each([false, true])("takes Pleat's answers to /compact and /status (streamed: %s)", async (stream) => {
    const { upstream, ask } = await rigFor(library);
    const printed = await ask([questions[0], questions[1], "/compact", "/status", questions[2]], { stream });

    expect(printed).toMatch(/Compacted.*Compactions: 1/s);
    expect(printed.split("\n").at(-1)).toBe(answers[2]);
    expect(upstream.turns()).toHaveLength(6);
    expect(upstream.seen()).toContain("Summary number");
    expect(upstream.seen()).not.toMatch(/Compacted|Compactions|\/status/);
  });
});

describe.each(LIBRARIES)("$app", (library) => {
  const talk = { reply: ({ ordinal }) => ({ reasoning_content: "Hm.", content: `Answer ${ordinal}.` }) };
  const long = Array.from({ length: 10 }, (_, n) => `Question ${n}. ${filler(600, n)}`);

  test.each([false, true])("shows a notice, which the model never gets back (streamed: %s)", async (stream) => {
    const { upstream, ask } = await rigFor(library, { script: talk, config: configWith({ notifyUser: true }) });

    // Another answer follows, so the notice was sent back.
    expect(await ask(long, { stream })).toMatch(/🧹 Compaction complete.*\s+Answer \d\.\nAnswer/);
    expect(upstream.turns()).toHaveLength(long.length);
    expect(JSON.stringify(upstream.requests.map(({ body }) => body))).not.toContain("🧹");
  });

  test.each([false, true])("raises an error of Pleat's as its own (streamed: %s)", async (stream) => {
    const { upstream, ask } = await rigFor(library);
    upstream.close();

    const error = JSON.parse(await ask(["Hello."], { stream }));
    expect(error).toMatchObject({ status: 502, message: expect.stringMatching(/^Pleat got no answer/) });
  });

  test("has its own key passed on to the summary call, and a Pleat key kept from the upstream", async () => {
    const { upstream, pleat, ask } = await rigFor(library);
    const asked = [questions[0], "/compact"];
    await ask(asked);
    expect(upstream.summaries().map(({ headers }) => headers.authorization)).toEqual(["Bearer sk-test"]);

    const apiKey = await newKey(pleat);
    expect(await ask(asked, { apiKey })).toContain("Compacted");
    expect(JSON.stringify(upstream.requests.map(({ headers }) => headers))).not.toContain(apiKey);
  });

  /** Each summary takes two heartbeats. Gives how many writes went to the client in that time. */
  function slowSummaries(upstream, then = () => {}) {
    vi.useFakeTimers({ toFake: ["setInterval", "clearInterval"] });
    onTestFinished(() => vi.useRealTimers());
    const { summary } = upstream.script;
    let fillers = 0;
    upstream.script.summary = (request) => {
      const write = vi.spyOn(ServerResponse.prototype, "write");
      vi.advanceTimersByTime(2 * HEARTBEAT_MS);
      fillers += write.mock.calls.length;
      write.mockRestore();
      then();
      return summary(request);
    };
    return () => fillers;
  }
  // The second does not fit beside the first, so its turn has to wait for a summary.
  const tooLong = [0, 1].map((n) => `Question ${n}. ${filler(2200, n)}`);

  test("reads past the filler that keeps a waiting stream alive", async () => {
    const { upstream, ask } = await rigFor(library, { script: talk });
    const fillers = slowSummaries(upstream);

    expect(await ask(tooLong)).toBe("Answer 1.\nAnswer 2.");
    expect(fillers()).toBeGreaterThanOrEqual(2);
  });

  test("raises an error of Pleat's that comes inside a stream", async () => {
    const { upstream, ask } = await rigFor(library, { script: talk });
    slowSummaries(upstream, upstream.close);

    const error = JSON.parse((await ask(tooLong)).split("\n")[1]);
    expect(error).toMatchObject({ status: 200, message: expect.stringMatching(/^Pleat got no answer/) });
  });

  test("raises the upstream's refusal of a stream that Pleat has already opened", async () => {
    const { upstream, ask } = await rigFor(library, { script: talk });
    const message = "This key has expired.";
    const refusal = library.ollama
      ? { error: message }
      : { type: "error", error: { type: "authentication_error", message } };
    slowSummaries(upstream, () => {
      upstream.script.intercept = (_, response) => sendJson(response, 401, refusal);
    });

    expect(JSON.parse((await ask(tooLong)).split("\n")[1])).toMatchObject({ status: 200, message });
  });
});

describe.each(ANTHROPICS)("$app", (library) => {
  test("counts the tokens of the view, and not of the history", async () => {
    const { upstream, ask } = await rigFor(library);
    const counts = (await ask(questions, { route: "count" })).split("\n").map(Number);

    const counted = upstream.requests.filter(({ path }) => path.endsWith("/count_tokens"));
    expect(counts).toEqual(counted.map(({ tokens }) => tokens));
    expect(counts[0]).toBe(upstream.turns()[0].tokens);
    expect(Math.max(...counts)).toBeLessThan(WINDOW);
  });

  test.each(["toolRunner", "thread"])("has one long run of its %s folded, though it keeps a thread", async (route) => {
    const steps = 2 * TURNS;
    const step = ({ ordinal }) =>
      ordinal > steps ? "All read." : { tool_calls: [toolCall(`call_${ordinal}`, tool.name, { page: ordinal - 1 })] };
    const { upstream, pleat, ask } = await rigFor(library, { script: { reply: step } });

    expect(await ask(["Read every page."], { route })).toBe("All read.");
    expect(upstream.turns().filter(({ answered }) => answered)).toHaveLength(steps + 1);
    expect(upstream.seen()).toMatch(/Summary number.*Read every page\./);
    await pleat.idle();
    expect((await pleat.get("/pleat/conversations")).json.data).toHaveLength(1);
  });

  test("is told that the prompt is too long where no fold can help", async () => {
    const { ask } = await rigFor(library);
    expect(JSON.parse(await ask(["Hello."], { instructions: filler(2 * WINDOW) }))).toMatchObject({
      status: 400,
      type: "invalid_request_error",
      message: expect.stringMatching(/prompt is too long/),
    });
  });
});

describe.each(OLLAMAS)("$app", (library) => {
  function intercept({ path, body }, response) {
    if (path === "/api/embed") return sendJson(response, 200, { model: body.model, embeddings: [[0.1, 0.2, 0.3]] });
    if (path === "/api/delete") return sendJson(response, 200, "");
    if (path !== "/api/generate" || !body.stream) return false;
    const lines = ["One, ", "two."].map((text, n) => `${JSON.stringify({ response: text, done: n === 1 })}\n`);
    return sendFrames(response, lines, "application/x-ndjson");
  }

  test("reaches the rest of Ollama's routes", async () => {
    const { ask } = await rigFor(library, { script: { intercept } });
    const printed = await ask(["list", "show", "load", "ps", "embed", "generate"], { route: "call" });
    expect(printed.split("\n")).toEqual(["m:latest", "llama", "load", `${WINDOW}`, "3", "One, two."]);
  });

  test("is told why the holder of a Pleat key may not delete a model", async () => {
    const { upstream, pleat, ask } = await rigFor(library, { script: { intercept } });
    const refusal = JSON.parse(await ask(["delete"], { route: "call", apiKey: await newKey(pleat) }));
    expect(refusal).toMatchObject({ status: 403, message: expect.stringContaining("Ask the operator") });
    expect(upstream.requests).toEqual([]);
    expect(await ask(["delete"], { route: "call" })).toBe("success");
  });
});

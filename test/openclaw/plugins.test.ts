import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { fileURLToPath } from "node:url";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { clientOf } from "../support/client.js";
import { timeoutWithInstantShares } from "../support/clock.js";
import { oversized, partOf, viewIn } from "../support/folding.js";
import { assistant, exchanges, filler, system, toolRound, user } from "../support/histories.js";
import { rig, runCli, spawnPleat, tempFolder } from "../support/pleat.js";
import { startUpstream } from "../support/upstream.js";

const example = (path: string) => fileURLToPath(new URL(`../../examples/${path}`, import.meta.url));

/** Loads a real plugin file, which hands its API and the SDK to `register`. */
function withPlugin(register, { compaction = {}, slots = {}, pleat = {}, ...options } = {}) {
  const path = join(tempFolder(), "bridge.mjs");
  writeFileSync(
    path,
    'import * as sdk from "openclaw/plugin-sdk/core";\nexport default (api) => globalThis.bridged(api, sdk);',
  );
  globalThis.bridged = register;
  return rig({
    window: 16_000,
    config: { plugins: { load: { paths: [path] }, slots }, agents: { defaults: { compaction } }, pleat },
    ...options,
  });
}

const withProvider = (summarize, compaction = {}) =>
  withPlugin((api) => api.registerCompactionProvider({ id: "p", summarize }), {
    compaction: { provider: "p", ...compaction },
  });

test("a compaction provider is handed no credential, and none that it writes is kept", async () => {
  const password = "n0tARealPassw0rd";
  let given = "";
  const { upstream, pleat } = await withProvider(({ messages }) => {
    given += JSON.stringify(messages);
    return `The user tried ${password} on the database.`;
  });
  const read = toolRound("a", "read", { path: ".env" }, `DB_PASSWORD=${password}`);
  await pleat.chat([user("Log in."), ...read, ...toolRound("b", "login", { as: password }, "No."), ...oversized()]);
  expect(given).toContain('"arguments":{"as":"[redacted]"}');
  expect(viewIn(upstream)).toContain("tried [redacted]");
  expect(given + viewIn(upstream)).not.toContain(password);
});

const withEngine = (make, options = {}) =>
  withPlugin(
    (api, sdk) =>
      api.registerContextEngine("e", () => ({
        info: { id: "e" },
        assemble: ({ messages }) => ({ messages }),
        ...make(sdk),
      })),
    {
      slots: { contextEngine: "e" },
      ...options,
    },
  );

describe("a compaction provider", () => {
  test("gets OpenClaw's messages and the instructions, and the recent and split turns follow its output", async () => {
    const summarize = vi.fn(async () => "From the provider.");
    const { upstream, pleat } = await withProvider(summarize, {
      mode: "default",
      identifierPolicy: "custom",
      identifierInstructions: "Keys only.",
    });
    const loop = Array.from({ length: 45 }, (_, n) => toolRound("c", "run", { n }, filler(300, n))).flat();
    const history = [...exchanges(3, 40), user("Fix the build."), ...loop];
    await pleat.chat(history);

    const [{ messages, customInstructions, summarizationInstructions, signal }] = summarize.mock.calls[0];
    expect(messages.slice(6, 9)).toMatchObject([
      { role: "user", content: [{ type: "text", text: "Fix the build." }] },
      { role: "assistant", content: [{ type: "toolCall", id: "c", name: "run", arguments: { n: 0 } }] },
      { role: "toolResult", toolCallId: "c", toolName: "run", isError: false },
    ]);
    expect(customInstructions).toMatch(/## Decisions[\s\S]*Keys only\./);
    expect([summarizationInstructions, signal.aborted]).toEqual([
      { identifierPolicy: "custom", identifierInstructions: "Keys only." },
      false,
    ]);
    expect(viewIn(upstream)).toMatch(
      /From the provider\.[\s\S]*## Recent turns preserved verbatim[\s\S]*Answer 2\.[\s\S]*<user-request>\nFix the build\./,
    );
    expect(upstream.summaries()).toEqual([]);

    await pleat.chat([...history, ...loop]);
    expect(summarize.mock.calls[1][0].previousSummary).toBe("From the provider.");
  });

  test.each([
    ["throws", () => JSON.parse("{")],
    ["hangs", () => new Promise(() => {})],
    ["gives nothing", async () => " "],
    ["gives no text", async () => ({})],
  ])("that %s falls back to the built-in summariser", async (_, summarize) => {
    const { upstream, pleat } = await withProvider(summarize, { timeoutSeconds: timeoutWithInstantShares() });
    expect((await pleat.chat(oversized())).action).toBe("compacted");
    expect(viewIn(upstream)).toContain("Summary number 1.");
  });

  test("hooks are told of a compaction, and what Pleat does not host is reported", async () => {
    const heard = [];
    const { pleat } = await withPlugin((api) => {
      for (const hook of ["before_compaction", "after_compaction", "agent_end"])
        api.on(hook, (event) => heard.push([hook, event]));
      api.registerTool({});
    });
    await pleat.chat(oversized());
    expect(heard).toMatchObject([
      ["before_compaction", { messageCount: 141 }],
      ["after_compaction", { compactedCount: expect.any(Number) }],
    ]);
    expect(pleat.logs.filter(({ level }) => level === "warn").map(({ msg }) => msg)).toEqual([
      expect.stringContaining("agent_end"),
      expect.stringContaining("registerTool"),
    ]);
  });
});

describe("a context engine", () => {
  /** Keeps everything until it is told to compact, and then the last three messages. */
  function owner() {
    let folded = false;
    const compact = vi.fn(() => {
      folded = true;
      return { ok: true, compacted: true };
    });
    const assemble = ({ messages }) =>
      folded
        ? {
            messages: [{ role: "user", content: "The engine's summary." }, ...messages.slice(-3)],
            systemPromptAddition: "Added.",
          }
        : { messages };
    return { info: { id: "e", ownsCompaction: true }, assemble, compact };
  }

  test("that owns compaction turns the built-in one off, and recovers an overflow", async () => {
    const engine = owner();
    const { upstream, pleat } = await withEngine(() => engine, { script: { alternation: true } });
    expect((await pleat.chat(oversized())).action).toBe("none");
    expect(engine.compact).not.toHaveBeenCalled();

    const history = [system("Be brief."), ...exchanges(90), { ...user("Last."), trace: 7 }];
    const { action, id } = await pleat.chat(history);
    expect(action).toBe("recovered");
    const turns = `/pleat/conversations/${id}/turns`;
    const { turn } = (await pleat.get(turns)).json.data.at(-1);
    expect((await pleat.get(`${turns}/${turn}/request`)).text).toBe(upstream.seen());
    expect(engine.compact.mock.calls).toMatchObject([
      [{ force: true, compactionTarget: "budget", tokenBudget: expect.any(Number) }],
    ]);
    expect(upstream.turns().at(-1).body.messages).toEqual([
      system("Added.\n\nBe brief."),
      user(`The engine's summary.\n\n${history.at(-3).content}`),
      ...history.slice(-2),
    ]);
    expect(upstream.requests.filter(({ purpose }) => purpose)).toEqual([]);
  });

  test("gets /compact with its focus, and the count goes up", async () => {
    const engine = owner();
    const { pleat } = await withEngine(() => engine);
    const chat = pleat.conversation({ messages: exchanges(10) });
    await chat.say("One.");
    expect((await chat.say("/compact the dates")).message.content).toContain("Compacted");
    expect(engine.compact.mock.calls[0][0].customInstructions).toBe("the dates");
    expect((await chat.say("/status")).message.content).toContain("Compactions: 1");
  });

  test.each([
    ["does nothing", () => ({ ok: true, compacted: false, reason: "not today" }), "skipped: not today"],
    ["throws", () => JSON.parse("{"), "failed"],
  ])("whose compact() %s is never replaced by the built-in one", async (_, compact, verdict) => {
    const { upstream, pleat } = await withEngine(() => ({ compact }), { known: false });
    expect((await pleat.chat([...exchanges(10), user("/compact")])).message.content).toContain(verdict);
    expect((await pleat.chat([...exchanges(90), user("And?")])).json.error.code).toBe("context_length_exceeded");
    expect(upstream.summaries()).toEqual([]);
  });

  test("that does not own compaction has the built-in one, and may delegate /compact and recovery to it", async () => {
    const results = [];
    const delegating = (sdk) => ({
      compact: async (params) => results[results.push(await sdk.delegateCompactionToRuntime(params)) - 1],
    });
    const { upstream, pleat } = await withEngine(delegating, { known: false });
    expect((await pleat.chat([...exchanges(90), user("And?")])).action).toBe("recovered");
    expect((await pleat.chat(oversized(1))).action).toBe("compacted");
    expect((await pleat.chat([...exchanges(10, 200, 2), user("/compact the dates")])).message.content).toContain(
      "Compacted",
    );
    expect(upstream.summaries().at(-1).raw.toString()).toContain("the dates");
    expect(results).toMatchObject(
      Array(2).fill({ ok: true, compacted: true, result: { summary: expect.stringContaining("Summary number") } }),
    );
  });

  test.each([
    ["drops", (messages) => messages.slice(-3), []],
    ["moves", ([checkpoint, ...rest]) => [...rest.slice(-3), checkpoint], [3]],
    ["writes in front of", (messages) => [{ role: "assistant", content: "Hello." }, ...messages], [1]],
  ])("that %s the built-in checkpoint is followed", async (_, edit, places) => {
    const assemble = ({ messages }) => ({ messages: edit(messages) });
    const { upstream, pleat } = await withEngine(() => ({ assemble, compact() {} }));
    await pleat.chat(oversized());
    const { messages } = upstream.turns().at(-1).body;
    expect(upstream.summaries()).toHaveLength(1);
    expect(messages.flatMap(({ content }, at) => (content.includes("Summary number") ? [at] : []))).toEqual(places);
  });

  test("is told of each message once, under an id that no other tenant has, and is disposed of", async () => {
    const engine = { bootstrap: vi.fn(), ingest: vi.fn(), dispose: vi.fn(), compact() {} };
    const { pleat } = await withEngine(() => engine);
    const headers = { "x-conversation-id": "one" };
    const chat = pleat.conversation({ headers });
    for (const text of ["One.", "Two."]) await chat.say(text);
    expect(engine.ingest.mock.calls.map(([{ message }]) => message.content[0].text)).toEqual([
      "One.",
      "OK.",
      "Two.",
      "OK.",
    ]);
    await pleat.chat([user("One.")], { ...headers, authorization: "Bearer sk-other" });
    expect(new Set(engine.bootstrap.mock.calls.map(([{ sessionId }]) => sessionId)).size).toBe(2);
    await pleat.close();
    expect(engine.dispose).toHaveBeenCalledOnce();
  });

  test("is left out in observe-only mode", async () => {
    const assemble = vi.fn(({ messages }) => ({ messages }));
    const { pleat } = await withEngine(() => ({ assemble, compact() {} }), { pleat: { observeOnly: true } });
    expect((await pleat.chat([user("Hi.")])).status).toBe(200);
    expect(assemble).not.toHaveBeenCalled();
  });

  test("that cuts between a call and its result still gives a valid request, and one that throws is reported", async () => {
    const assemble = vi.fn(({ messages }) => ({ messages: messages.slice(2) }));
    const { upstream, pleat } = await withEngine(() => ({ assemble, compact() {} }));
    const history = [user("Go."), ...toolRound("a", "f", {}, "Out."), assistant("Done."), user("More.")];
    await pleat.chat(history);
    expect(upstream.turns()[0].body.messages).toEqual(history.slice(3));
    assemble.mockRejectedValue(new Error("Broken."));
    expect(await pleat.chat(history)).toMatchObject({ status: 200, headers: { "x-pleat-degraded": "engine" } });
  });
});

describe("loading", () => {
  async function doctorWith(files, plugins) {
    const cwd = tempFolder();
    mkdirSync(join(cwd, "ext/one"), { recursive: true });
    for (const [name, text] of Object.entries({ ...files, "openclaw.json": JSON.stringify({ plugins }) }))
      writeFileSync(join(cwd, name), text);
    return JSON.parse((await runCli(["doctor", "--json"], { cwd })).stdout).plugins;
  }
  const COMMON_JS = {
    "ext/one/package.json": '{"openclaw":{"extensions":["./entry.cjs"]}}',
    "ext/one/openclaw.plugin.json": '{"id":"declared"}',
    "ext/one/entry.cjs":
      'const sdk = require("openclaw/plugin-sdk/core");\nmodule.exports = sdk.definePluginEntry({ activate: (api) => api.registerContextEngine("e", () => {}) });',
  };
  const chosen = { load: { paths: ["ext"] }, slots: { contextEngine: "e" } };

  test.each([
    ["a folder of CommonJS packages loads", COMMON_JS, chosen, /^ok$/],
    ["a denied plugin does not", COMMON_JS, { ...chosen, deny: ["declared"] }, /contextEngine is "e", which no plugin/],
    ["a missing path is named", {}, { load: { paths: ["gone.js"] } }, /gone\.js, which does not exist/],
    [
      "a broken module is named",
      { "ext/bad.js": "export default 7;" },
      chosen,
      /bad\.js failed to load: its default export/,
    ],
  ])("%s", async (_, files, plugins, outcome) => expect(await doctorWith(files, plugins)).toMatch(outcome));
});

describe("the examples", () => {
  async function serving(name: string) {
    const upstream = await startUpstream({ window: 16_000 });
    return {
      upstream,
      pleat: await spawnPleat({ upstream, window: 16_000, args: ["--config", example(`${name}/openclaw.json`)] }),
    };
  }

  test("the compaction provider writes the summary", async () => {
    const { upstream, pleat } = await serving("compaction-provider");
    await pleat.chat(oversized());
    expect(partOf(viewIn(upstream), "conversation-record").match(/^- (?:user|assistant): /gm)).toHaveLength(30);
  });

  test("the context engine, in TypeScript, hides old tool output and delegates /compact", async () => {
    expect(readFileSync(example("context-engine/index.ts"), "utf8")).toContain('from "openclaw/plugin-sdk/core"');
    const { upstream, pleat } = await serving("context-engine");
    const chat = pleat.conversation({
      messages: [user("Go."), ...toolRound("a", "f", {}, filler(900)), assistant("Done.")],
    });
    await chat.say("More.");
    expect(upstream.turns()[0].body.messages[2]).toEqual({
      role: "tool",
      tool_call_id: "a",
      content: expect.stringContaining("hidden"),
    });
    expect((await chat.say("/compact")).message.content).toContain("Compacted");
  });

  test("Pleat serves from inside another Hono app", async () => {
    const [upstream, cwd] = [await startUpstream({ window: 16_000 }), tempFolder()];
    const env = { PORT: "0", PLEAT_UPSTREAM: upstream.url, PLEAT_DATA_DIR: cwd, PLEAT_CONTEXT_WINDOW: "16000" };
    const child = spawn(process.execPath, [example("mount.mjs")], { cwd, env, stdio: ["ignore", "pipe", "inherit"] });
    onTestFinished(() => child.kill("SIGKILL"));
    const [line] = await once(createInterface(child.stdout), "line");
    const pleat = clientOf(/http:.*\/llm/.exec(line)[0]);
    expect(await pleat.chat({ stream: true, messages: oversized() })).toMatchObject({
      action: "compacted",
      message: { content: "OK." },
    });
    expect((await pleat.get("/pleat/conversations")).json.data).toHaveLength(1);
  });
});

test("a promise that a plugin lets drop is logged, and the server goes on", async () => {
  const path = join(tempFolder(), "careless.mjs");
  writeFileSync(
    path,
    'export default (api) => api.on("before_compaction", () => void Promise.reject(new Error("Dropped.")));',
  );
  const pleat = await spawnPleat({
    upstream: await startUpstream(),
    window: 16_000,
    config: { plugins: { load: { paths: [path] } } },
  });
  expect((await pleat.chat(oversized())).action).toBe("compacted");
  expect(pleat.logs.map(({ msg }) => msg)).toContain("unhandled rejection");
});

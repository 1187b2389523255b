// The tools that `pleat run` gives an app, with a script under the app's name. test/agents has the real ones.
import { describe, expect, test } from "vitest";
import { offered, withResult } from "../mcp/client.js";
import { tempFolder } from "../support/pleat.js";
import { startUpstream } from "../support/upstream.js";
import { printedBy, program, run } from "./running.js";

/** The scripted model repeats the value that the note gives. */
const LOOKING = `
const { originVia } = await import(${JSON.stringify(new URL("../../dist/src/clients/inside/ticket.js", import.meta.url))});
const ticket = JSON.parse(env.PLEAT_RUN), { url, headers } = ticket.tools;
const fold = async (address, headers) =>
  JSON.parse((await post(originVia(ticket, address) + "/v1/chat/completions", data.body, headers)).text).choices[0].message.content;
const search = async (conversation, to = url, shown = headers) => {
  const params = { name: "search_folded", arguments: { conversation, query: "quokka" } };
  const body = JSON.stringify({ jsonrpc: "2.0", id: 1, method: "tools/call", params });
  const all = { "content-type": "application/json", accept: "application/json, text/event-stream", ...shown };
  const response = await fetch(to, { method: "POST", body, headers: all });
  return [response.status, (await response.text()).includes("under the veranda")];
};`;

/** Runs scripts as an app that has two upstreams, on one data folder. */
async function appRunner() {
  const reply = ({ raw }) => /conversation\\": \\"([\w-]{22})/.exec(raw)?.[1] ?? "OK.";
  const [usual, other] = [await startUpstream({ reply }), await startUpstream({ reply })];
  const data = { body: { messages: withResult(), tools: offered() }, other: other.url };
  const [home, env] = [tempFolder(), { PLEAT_UPSTREAM: usual.url }];
  return (script: string) =>
    printedBy(["--context-window", "16000", program(LOOKING + script, "claude", data)], { home, env });
}

const [FOUND, NOT_FOUND] = [
  [200, true],
  [200, false],
];

describe("an app's tools", () => {
  test("find what went through any of its upstreams, also in an earlier run", async () => {
    const app = await appRunner();
    const [name, found] = await app("const name = await fold(data.other); print([name, await search(name)]);");
    expect([found, await app(`print(await search("${name}"));`)]).toEqual([FOUND, FOUND]);
  });

  test("read as the tenant of its turns, and no other's conversation", async () => {
    const app = await appRunner();
    const answers = await app(`
      const scoped = await fold("", { "x-pleat-scope": "work" }), own = await search(scoped);
      await post(originVia(ticket) + "/v1/chat/completions");
      print([own, await search(scoped), await search(scoped, url, { ...headers, "x-pleat-scope": "work" })]);`);
    expect(answers).toEqual([FOUND, NOT_FOUND, NOT_FOUND]);
  });

  test("answer only to their token, and not at an address that a process listing may show", async () => {
    const app = await appRunner();
    const answers = await app(`
      const name = await fold(), signed = originVia(ticket);
      print([
        await search(name), await search(name, url, {}), await search(name, url, { authorization: "Bearer wrong" }),
        await search(name, signed + "/pleat/mcp"), await search(name, signed + "/run/mcp", {}),
        await search(name, ticket.origin + "/pleat/mcp", {}),
        (await (await fetch(ticket.origin + "/pleat/conversations", { headers })).text()).includes('"id"'),
      ]);`);
    expect(answers).toEqual([FOUND, [401, false], [401, false], [404, false], [404, false], NOT_FOUND, false]);
  });

  test("do not count as calls to a model", async () => {
    const { stderr } = await run([program(`${LOOKING} await search("none");`, "claude")]);
    expect(stderr).toContain("no request came");
  });
});

test.each(["claude", "codex"])("%s gets the tools with no token in its arguments", async (name) => {
  const [args, { tools }] = await printedBy([program("print([args, JSON.parse(env.PLEAT_RUN)])", name)]);
  expect(args.join(" ")).toContain(tools.name);
  expect(args.join(" ")).not.toContain(tools.headers.Authorization.replace("Bearer ", ""));
});

test.each([
  ["--no-mcp", ["--no-mcp"], [], {}],
  ["transcripts off", [], [], { "openclaw.json": { pleat: { transcripts: false } } }],
  ["observe-only", [], [], { "openclaw.json": { pleat: { observeOnly: true } } }],
  ["a subcommand", [], ["logs", "abc"], {}],
  ["a policy against added servers", [], [], { ".claude/remote-settings.json": { disableSideloadFlags: true } }],
])("Claude Code gets no tools with %s", async (_why, flags, args, files) => {
  expect(await printedBy([...flags, program("print(args)", "claude"), ...args], { files })).toEqual(args);
});

test.each([
  [{ "*": "ask", "pleat_run_read*": "deny" }, ["*", "pleat_run_*", "pleat_run_read*"]],
  [{ "*": "deny", read: "allow" }, ["*", "read"]],
])("opencode's rules %j still forbid what they did", async (permission, patterns) => {
  const script = `const [plugin] = JSON.parse(env.OPENCODE_CONFIG_CONTENT).plugin;
    await (await (await import(plugin)).pleat()).config(data);
    print(Object.keys(data.permission));`;
  expect(await printedBy([program(script, "opencode", { permission })])).toEqual(patterns);
});

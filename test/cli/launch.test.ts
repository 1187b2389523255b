// What `pleat run` does for each app that it knows, with a script under the app's name. test/agents has the real ones.
import { existsSync } from "node:fs";
import { describe, expect, test } from "vitest";
import { originVia, readVia } from "../../src/clients/inside/ticket.js";
import { loadSettings } from "../../src/config/load.js";
import { listenWith } from "../../src/listener.js";
import { appIn } from "../../src/run/invocation.js";
import { Switchboard } from "../../src/run/switchboard.js";
import { Tally } from "../../src/run/tally.js";
import { createLog } from "../../src/telemetry/log.js";
import { oversized } from "../support/folding.js";
import { tempFolder } from "../support/pleat.js";
import { startUpstream } from "../support/upstream.js";
import { NOWHERE, printedBy, program, run } from "./running.js";

const keysAt = (upstream) => upstream.turns().map(({ headers }) => headers.authorization);
const KEY = "Bearer made-up-key";

test.each([
  [["/usr/bin/claude", "codex"], "claude", 0],
  [["npx", "-y", "@openai/codex@latest", "exec"], "codex", 2],
  [["python3", "-m", "aider"], "aider", 2],
  [["python3", "pi.py"], undefined, undefined],
  [["echo", "claude"], undefined, undefined],
])("%j is taken for %s", (command, name, at) => {
  const app = appIn(command);
  expect([app?.launch.programs[0], app?.at]).toEqual([name, at]);
});

test.each([
  ["claude", [], { ".claude/settings.json": { env: { CLAUDE_CODE_USE_BEDROCK: 1 } } }, "CLAUDE_CODE_USE_BEDROCK"],
  ["claude", [], { ".claude/settings.local.json": { env: { ANTHROPIC_BASE_URL: "http://127.0.0.1:1" } } }, "trust"],
  ["claude", [], { ".claude/settings.json": { env: { HTTPS_PROXY: "http://127.0.0.1:1" } } }, "HTTPS_PROXY"],
  ["codex", [], { ".codex/config.toml": "token = secret" }, "Cannot parse"],
  ["aider", [], { ".env": "DEEPSEEK_API_BASE=<your url here>" }, "must start with http"],
  ["codex", ["--oss"], {}, "--local-provider"],
  ["opencode", ["--pure"], {}, "pure mode"],
  ["qwen", [], { ".qwen/settings.json": { security: { auth: { selectedType: "qwen-oauth" } } } }, "qwen-oauth"],
  ["aider", [], { ".aider.conf.yml": "model: groq/llama" }, "groq/llama"],
])("%s is started as it is where it will go round Pleat, and one line says why", async (name, args, files, why) => {
  const app = program("print([args, Object.keys(env).sort()])", name);
  const { stdout, stderr } = await run([app, ...args], { files });
  expect(JSON.parse(stdout)).toEqual([args, ["HOME", "PATH", "PLEAT_UPSTREAM"]]);
  expect(stderr).toMatch(new RegExp(`^pleat: .* will not go through Pleat: .*${why}`));
});

describe("Claude Code", () => {
  const SETTINGS = "const settings = JSON.parse(fs.readFileSync(args[1])), base = settings.env.ANTHROPIC_BASE_URL;";

  test("keeps the address and the settings that it had, in a file that goes with the run", async () => {
    const [own, other] = [await startUpstream(), await startUpstream()];
    const files = {
      ".claude/settings.json": { env: { ANTHROPIC_BASE_URL: new URL(own.url).origin, NO_PROXY: ".corp" } },
    };
    const claude = program(`${SETTINGS} await message(base); print({ args, settings });`, "claude");
    const given = JSON.stringify({ model: "opus", env: { TOKEN: "secret" } });
    const env = { ANTHROPIC_BASE_URL: other.url };
    const { args, settings } = await printedBy(["--no-mcp", claude, "-c", "--settings", given], { files, env });
    expect(args).toEqual(["--settings", expect.any(String), "-c"]);
    expect(settings).toMatchObject({
      model: "opus",
      env: { TOKEN: "secret", DISABLE_AUTO_COMPACT: "1", NO_PROXY: ".corp,127.0.0.1" },
    });
    expect([keysAt(own), keysAt(other), existsSync(args[1])]).toEqual([[KEY], [], false]);
  });

  test("keeps its checkpoints when its token is refreshed, as a program with several users does not", async () => {
    const script = `for (const key of ["one", "two"]) await post(env.ANTHROPIC_BASE_URL + "/v1/messages", { messages: data },
      { authorization: "Bearer " + key, "anthropic-version": "2023-06-01" });`;
    for (const [name, summaries] of Object.entries({ claude: 1, app: 2 })) {
      const upstream = await startUpstream();
      await run(["--upstream", upstream.url, "--context-window", "16000", program(script, name, oversized())]);
      expect([keysAt(upstream), upstream.summaries().length]).toEqual([["Bearer one", "Bearer two"], summaries]);
    }
  });
});

describe("Codex", () => {
  const codex = () =>
    program(
      `await chat(HELLO, {}, JSON.parse(args.findLast((arg) => arg.includes("base_url=")).split("=")[1]));`,
      "codex",
    );
  const provider = (url: string) => `model_provider = "own"\n[model_providers.own]\nbase_url = "${url}"\n`;

  test("takes its address from -c before its profile, and from that before its config", async () => {
    const [config, profile, flag] = await Promise.all([1, 2, 3].map(() => startUpstream()));
    const files = { ".codex/config.toml": provider(config.url), ".codex/work.config.toml": provider(profile.url) };
    const given = ["-c", `model_providers.own.base_url="${flag.url}"`];
    const runs = [[], ["-p", "work"], ["exec", "-p", "work", ...given]].map((args) =>
      run([codex(), ...args], { files }),
    );
    for (const { stderr } of await Promise.all(runs)) expect(stderr).toContain("1 turn,");
    expect([config, profile, flag].map(keysAt)).toEqual([[KEY], [KEY], [KEY]]);
  });

  test("sends --upstream its calls, but not the key of another host", async () => {
    const upstream = await startUpstream();
    const files = { ".codex/config.toml": provider("https://provider.invalid/v1") };
    const { stderr } = await run(["--upstream", upstream.url, codex()], { files });
    expect(keysAt(upstream)).toEqual([undefined]);
    expect(stderr).toContain("key for provider.invalid was not sent");
  });

  test.each([
    { ".codex/auth.json": { OPENAI_API_KEY: "saved" } },
    { ".codex/config.toml": 'cli_auth_credentials_store = "keyring"' },
  ])("keeps its saved key from the provider whose address and key are exported (%#)", async (files) => {
    const env = { OPENAI_BASE_URL: "http://127.0.0.1:1/other", OPENAI_API_KEY: "other" };
    const script = program("print([JSON.parse(env.PLEAT_RUN), args[1]])", "codex");
    const [ticket, setting] = await printedBy([script], { files, env });
    expect(readVia(ticket, JSON.parse(setting.split("=")[1])).address).toBe("https://api.openai.com/v1");
  });

  test("gets no window larger than the size at which it compacts", async () => {
    const script = program('print((await chat()).headers["x-pleat-window"])', "codex");
    const flags = ["--upstream", (await startUpstream()).url, "--context-window", "1000000"];
    expect(await printedBy([...flags, script])).toBe("240000");
  });

  test("is not started under --upstream with a config that Pleat cannot read, whose text is not shown", async () => {
    const { code, stderr } = await run(["--upstream", NOWHERE, codex()], {
      files: { ".codex/config.toml": "token = secret" },
    });
    expect([code, stderr]).toEqual([1, expect.stringMatching(/^pleat: Cannot parse \S+config\.toml(?!.*secret).*\n$/)]);
  });
});

test("an app with several providers has each call folded on the way to its own, and no other request", async () => {
  const [first, second] = [await startUpstream(), await startUpstream()];
  const script = `await (await import(args.at(-1))).default({ on() {} });
    await chat(HELLO, { authorization: "Bearer first" }, data[0]);
    await post(data[1] + "/messages", {}, { authorization: "Bearer second", "anthropic-version": "2023-06-01" });
    print("x-pleat-request-id" in (await post(data[1] + "/channels/1/messages")).headers);`;
  const { stdout, stderr } = await run([program(script, "pi", [first.url, second.url])]);
  expect([keysAt(first), keysAt(second)]).toEqual([["Bearer first"], ["Bearer second", KEY]]);
  expect([stdout, stderr]).toEqual(["false\n", expect.stringContaining("2 turns")]);
});

test("aider's .env, which beats the environment, gives the address and is overruled", async () => {
  const upstream = await startUpstream();
  const files = { ".env": `OWN=${upstream.origin}\r\n  # Ours\r\nANTHROPIC_API_BASE=\${OWN}\r\n` };
  const aider = program('await message(args[args.indexOf("--set-env") + 1].split("ANTHROPIC_API_BASE=")[1]);', "aider");
  expect((await run([aider], { files })).stderr).toContain("1 turn,");
  expect(keysAt(upstream)).toEqual([KEY]);
});

test("qwen-code's .env gives the address of a login that it infers", async () => {
  const upstream = await startUpstream();
  await run([program("await message();", "qwen")], {
    files: { ".qwen/.env": `ANTHROPIC_BASE_URL=${upstream.origin}` },
  });
  expect(keysAt(upstream)).toEqual([KEY]);
});

test("an address is served only if the run signed it, and a sign-in goes to the address that it is for", async () => {
  const [usual, signedIn, stranger] = await Promise.all([1, 2, 3].map(() => startUpstream()));
  const dataDir = tempFolder();
  const settingsFor = (upstream = usual.url) =>
    loadSettings({ cwd: dataDir, env: {}, flags: { upstream, dataDir, port: 0 } });
  const signIn = { header: "account-id", address: signedIn.url };
  const deps = { settingsFor, ticket: () => ticket, launch: { signIn }, tally: new Tally(), log: createLog("silent") };
  const server = await listenWith(settingsFor(), await Switchboard.open(deps));
  const ticket = { origin: server.origin, secret: "right", overridden: false, upstreams: {} };
  const body = JSON.stringify({ model: "m", messages: [{ role: "user", content: "Hello" }] });
  const call = async (origin: string, headers = {}) =>
    (await fetch(`${origin}/v1/chat/completions`, { method: "POST", body, headers })).status;
  const statuses = [
    await call(originVia(ticket), { authorization: "Bearer key" }),
    await call(originVia(ticket), { authorization: "Bearer token", "account-id": "1" }),
    await call(originVia({ ...ticket, secret: "wrong" }, stranger.url)),
    (await fetch(`${originVia(ticket)}/pleat/conversations`)).status,
  ];
  await server.close();
  expect(statuses).toEqual([200, 200, 404, 404]);
  expect([usual, signedIn, stranger].map(keysAt)).toEqual([["Bearer key"], ["Bearer token"], []]);
});

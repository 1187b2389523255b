// One turn of each app, set up in the other ways that its users have.
import { expect, test } from "vitest";
import { ZSTDDecoder } from "zstddec";
import { toolCall } from "../support/histories.js";
import { sendJson, startUpstream } from "../support/upstream.js";
import { aider } from "./apps/aider.js";
import { claudeCode } from "./apps/claude-code.js";
import { QUIET as CODEX, codex } from "./apps/codex.js";
import { SETTINGS as OPENCODE, opencode } from "./apps/opencode.js";
import { pi } from "./apps/pi.js";
import { SETTINGS as QWEN, qwenCode } from "./apps/qwen-code.js";
import { userOf } from "./user.js";

const LATER = 4_000_000_000_000;
const token = (claims) =>
  ["{}", JSON.stringify(claims), "made-up"].map((part) => Buffer.from(part).toString("base64url")).join(".");
const CHATGPT = token({
  exp: LATER / 1000,
  "https://api.openai.com/auth": { chatgpt_account_id: "account", chatgpt_plan_type: "plus" },
});
const CHATGPT_LOGIN = {
  auth_mode: "chatgpt",
  tokens: { id_token: CHATGPT, access_token: CHATGPT, refresh_token: "made-up", account_id: "account" },
  last_refresh: new Date().toISOString(),
};
const SUBSCRIPTION = { accessToken: "sk-ant-oat01-made-up", expiresAt: LATER, scopes: ["user:inference"] };
const [CHAT, RESPONSES, MESSAGES] = ["/v1/chat/completions", "/v1/responses", "/v1/messages"];

/** `setUp` gets the scripted server's origin. `gets` is the route and the headers that must arrive there. */
const SET_UPS = {
  "Claude Code keeps a subscription's login": {
    app: claudeCode,
    setUp: (origin) => ({
      files: { ".claude/.credentials.json": { claudeAiOauth: SUBSCRIPTION } },
      env: { ANTHROPIC_BASE_URL: origin },
    }),
    gets: [
      MESSAGES,
      { authorization: `Bearer ${SUBSCRIPTION.accessToken}`, "anthropic-beta": expect.stringContaining("oauth") },
    ],
  },
  "Codex keeps a saved key, also beside a -c of the user's": {
    app: codex,
    args: ["-c", 'model="scripted"'],
    setUp: (origin) => ({
      files: { ".codex/config.toml": CODEX, ".codex/auth.json": { OPENAI_API_KEY: "saved" } },
      env: { OPENAI_BASE_URL: `${origin}/v1` },
    }),
    gets: [RESPONSES, { authorization: "Bearer saved" }],
  },
  "Codex keeps ChatGPT's login, and sends the header by which Pleat knows it": {
    app: codex,
    setUp: (origin) => ({
      files: {
        ".codex/config.toml": `${CODEX}model = "scripted"\nopenai_base_url = "${origin}/v1"\nchatgpt_base_url = "${origin}"\n`,
        ".codex/auth.json": CHATGPT_LOGIN,
      },
    }),
    gets: [RESPONSES, { authorization: `Bearer ${CHATGPT}`, "chatgpt-account-id": "account" }],
  },
  "Codex needs no login with --upstream": {
    app: codex,
    flagged: true,
    args: ["-m", "scripted"],
    setUp: () => ({ files: { ".codex/config.toml": CODEX } }),
    gets: [RESPONSES, { authorization: undefined }],
  },
  "Codex keeps its local server": {
    app: codex,
    args: ["--oss", "--local-provider", "lmstudio", "-m", "listed"],
    setUp: (origin) => ({ files: { ".codex/config.toml": CODEX }, env: { CODEX_OSS_BASE_URL: `${origin}/v1` } }),
    gets: [RESPONSES, {}],
  },
  "opencode keeps the key of its built-in Anthropic provider": {
    app: opencode,
    setUp: (origin) => ({
      files: { ".config/opencode/opencode.json": OPENCODE },
      env: { ANTHROPIC_API_KEY: "own", ANTHROPIC_BASE_URL: `${origin}/v1` },
    }),
    gets: [MESSAGES, { "x-api-key": "own" }],
  },
  "opencode takes the models of --upstream where it has none": {
    app: opencode,
    flagged: true,
    setUp: () => ({ files: { ".config/opencode/opencode.json": OPENCODE } }),
    gets: [CHAT, {}, { model: "listed" }],
  },
  "pi keeps the key of its built-in Anthropic provider, and sends its whole history": {
    app: pi,
    flagged: true,
    args: ["--provider", "anthropic", "--model", "claude-haiku-4-5"],
    setUp: () => ({ env: { ANTHROPIC_API_KEY: "own" } }),
    gets: [MESSAGES, { "x-api-key": "own" }, { thread: undefined }],
  },
  "pi keeps ChatGPT's login, and takes no WebSocket": {
    app: pi,
    args: ["--provider", "openai-codex", "--model", "gpt"],
    setUp: (origin) => ({
      files: {
        ".pi/agent/auth.json": { "openai-codex": { type: "oauth", access: CHATGPT, refresh: "r", expires: LATER } },
        ".pi/agent/models.json": { providers: { "openai-codex": { baseUrl: origin } } },
      },
    }),
    gets: ["/codex/responses", { authorization: `Bearer ${CHATGPT}` }],
  },
  "pi takes the models of --upstream where it has none": {
    app: pi,
    flagged: true,
    setUp: () => ({}),
    gets: [CHAT, {}, { model: "listed" }],
  },
  "qwen-code keeps the provider that was picked, of two with one model": {
    app: qwenCode,
    setUp: (origin) => {
      const openai = ["other", "v1"].map((path) => ({ id: "m", baseUrl: `${origin}/${path}`, envKey: `KEY_${path}` }));
      const settings = { ...QWEN, modelProviders: { openai }, model: { name: "m", baseUrl: `${origin}/v1` } };
      return { files: { ".qwen/settings.json": settings, ".qwen/.env": "KEY_other=other\nKEY_v1=own\n" } };
    },
    gets: [CHAT, { authorization: "Bearer own" }],
  },
  "qwen-code keeps the address in its .env": {
    app: qwenCode,
    setUp: (origin) => ({
      files: {
        ".qwen/settings.json": QWEN,
        ".qwen/.env": `OPENAI_BASE_URL=${origin}/v1\nOPENAI_API_KEY=own\nOPENAI_MODEL=m\n`,
      },
    }),
    gets: [CHAT, { authorization: "Bearer own" }],
  },
  "aider keeps the Anthropic address in its .env": {
    app: aider,
    args: ["--model", "anthropic/claude-sonnet-4-5"],
    setUp: (origin) => ({ files: { ".env": `ANTHROPIC_API_BASE=${origin}\nANTHROPIC_API_KEY=own\n` } }),
    gets: [MESSAGES, { "x-api-key": "own" }],
  },
  "aider keeps its Ollama": {
    app: aider,
    args: ["--model", "ollama_chat/m"],
    setUp: (origin) => ({ env: { OLLAMA_API_BASE: origin } }),
    gets: ["/api/chat", {}],
  },
};

/** Lists one model, and reads zstd, in which the apps send their requests under ChatGPT's login. */
async function intercept(request, response) {
  if (request.headers["content-encoding"] === "zstd") {
    const decoder = new ZSTDDecoder();
    await decoder.init();
    request.body = JSON.parse(Buffer.from(decoder.decode(request.raw, 2 ** 20)).toString());
  }
  // Codex loads a local model with a call that OpenAI would refuse.
  if (request.body?.max_output_tokens === 1) return sendJson(response, 200, { output: [] });
  return request.path === "/v1/models" && sendJson(response, 200, { data: [{ id: "listed" }] });
}

test.each(Object.entries(SET_UPS))("%s", async (_name, { app, setUp, args = [], flagged, gets }) => {
  const [upstream, proxy] = [await startUpstream({ intercept }), await startUpstream()];
  const { files, env } = setUp(new URL(upstream.url).origin);
  // A proxy in the environment must not get the calls to Pleat.
  const user = userOf(app, () => ({ files, env: { ...env, HTTP_PROXY: new URL(proxy.url).origin } }));
  const flags = flagged ? ["--upstream", upstream.url] : [];
  const printed = await user.run(flags, [...app.command("Hello", false), ...args], "Hello\n");

  const [path, headers, members = {}] = gets;
  const turn = upstream.turns().find((request) => request.path === path);
  const among = (wanted, all) => Object.fromEntries(Object.keys(wanted).map((name) => [name, all[name]]));
  expect([among(headers, turn.headers), among(members, turn.body)]).toEqual([headers, members]);
  expect(printed.join("\n")).toMatch(/^[1-9]\d* turns?, (?![\s\S]*Warning)/m);
  expect([upstream.faults(), user.traces(), proxy.requests]).toEqual([[], [], []]);
  expect(upstream.requests.filter(({ headers }) => headers.upgrade)).toEqual([]);
});

test("Claude Code neither compacts nor stops where the upstream counts more tokens than it thinks will fit", async () => {
  const call = { content: "Looking.", tool_calls: [toolCall("call_1", ...claudeCode.tools.run("true"))] };
  const upstream = await startUpstream({ ratio: 100, reply: ({ ordinal }) => (ordinal === 1 ? call : "Done.") });
  const user = userOf(claudeCode, () => ({ env: { ANTHROPIC_API_KEY: "sk-ant-made-up" } }));
  await user.run(["--upstream", upstream.url, "--context-window", "10000000"], claudeCode.command("Hello", false), "");
  expect(upstream.turns()[0].tokens).toBeGreaterThan(1_000_000);
  expect(upstream.turns().map(({ body }) => body.messages.at(-1).content.at(-1).type)).toEqual(["text", "tool_result"]);
});

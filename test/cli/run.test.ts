import { spawn, spawnSync } from "node:child_process";
import { once } from "node:events";
import { readFileSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, onTestFinished, test } from "vitest";
import { oversized } from "../support/folding.js";
import { assistant, exchanges, gate, user } from "../support/histories.js";
import { runCli, spawnPleat, tempFolder } from "../support/pleat.js";
import { sendJson, startUpstream, summaryOf } from "../support/upstream.js";
import { CLI, printedBy, program, run, start } from "./running.js";

const to = (upstream) => ["--upstream", upstream.url, "--context-window", "16000"];
const chatting = (...histories) => program("for (const one of data) await chat(one);", "app", histories);
const pathsAt = (upstream) => upstream.turns().map(({ path }) => path);

describe("the program", () => {
  test.each([[[]], [["--"]]])("gets its arguments, input and output untouched, after %j", async (dashes) => {
    const args = ["--upstream", "$HOME; *", "--help", "--version", "", "--", "-x"];
    const echo = program('print([args, fs.readFileSync(0, "utf8")]); process.exitCode = 7;');
    const { child, ended } = start([...dashes, echo, ...args]);
    child.stdin.end("typed");
    expect(await ended).toMatchObject({ code: 7, stdout: `${JSON.stringify([args, "typed"])}\n` });
  });

  test("that is missing or not executable gives one line, and a shell's status", async () => {
    const missing = await run(["no-such-program"]);
    expect(missing).toMatchObject({
      code: 127,
      stderr: expect.stringMatching(/^pleat: .*"no-such-program".*PATH\?\n$/),
    });
    expect(await run(["./notes"], { files: { notes: "text" } })).toMatchObject({ code: 126 });
  });

  test.each(["SIGTERM", "SIGHUP", "SIGINT"])("gets a %s, and Pleat answers while it handles that", async (signal) => {
    const script = `process.on("${signal}", async () => process.exit((await chat()).status)); stay();`;
    const { child, shows, ended } = start([...to(await startUpstream()), program(script)]);
    await shows("ready");
    child.kill(signal);
    expect(await ended).toMatchObject({ code: 200, stderr: expect.stringContaining("1 turn,") });
  });

  test.each(["SIGINT", "SIGKILL", "SIGPIPE"])("that dies of a %s takes Pleat the same way", async (signal) => {
    expect(await run(["sh", "-c", `kill -s ${signal.slice(3)} $$`])).toMatchObject({ code: null, signal });
  });

  const hasScript = spawnSync("script", ["--version"]).status === 0;
  test.runIf(hasScript)("has the terminal, where it gets Ctrl-C once and Pleat stays", async () => {
    // Two signals at once count as one. So Pleat first gets a SIGINT alone, and then a signal that it does pass on.
    const script = `let count = 0;
      process.on("SIGINT", () => count++);
      process.on("SIGTERM", async () => {
        await chat();
        process.on("SIGINT", async () => {
          print([process.stdin.isTTY, process.stdout.isTTY, (await chat()).status, count]);
          process.exit(3);
        });
        stay();
      });
      setInterval(() => {}, 1000);
      for (const signal of ["SIGINT", "SIGTERM"]) process.kill(process.ppid, signal);`;
    const through = (words) => ["script", "-qec", `exec ${words.join(" ")}`, "/dev/null"];
    const { child, shows, ended } = start([...to(await startUpstream()), program(script)], { through });
    await shows("ready");
    child.stdin.write("\x03");
    expect(await ended).toMatchObject({ code: 3, stdout: expect.stringContaining("[true,true,200,1]") });
  });
});

describe("addresses", () => {
  const everyFormat = 'await chat(); await message(); await post(env.OLLAMA_HOST + "/api/chat");';

  test("that the user had become the upstream of each format, unless --upstream is given", async () => {
    const [a, b, c, flagged] = await Promise.all([1, 2, 3, 4].map(() => startUpstream()));
    const env = { OPENAI_BASE_URL: a.url, ANTHROPIC_BASE_URL: new URL(b.url).origin, OLLAMA_HOST: new URL(c.url).host };
    expect((await run([program(everyFormat)], { env })).stderr).toContain("3 turns");
    await run([...to(flagged), program(everyFormat)], { env });
    const paths = ["/v1/chat/completions", "/v1/messages", "/api/chat"];
    expect([a, b, c].map(pathsAt)).toEqual(paths.map((path) => [path]));
    expect(pathsAt(flagged)).toEqual(paths);
  });

  test("count as unset where they are empty, and LiteLLM's variable counts too", async () => {
    const [own, usual] = [await startUpstream(), await startUpstream()];
    const env = { OPENAI_BASE_URL: "", OPENAI_API_BASE: own.url, ANTHROPIC_BASE_URL: " ", PLEAT_UPSTREAM: usual.url };
    const script = "await chat(); await chat(HELLO, {}, env.OPENAI_API_BASE); await message();";
    expect((await run([program(script)], { env })).stderr).toContain("3 turns");
    expect([own, usual].map(pathsAt)).toEqual([Array(2).fill("/v1/chat/completions"), ["/v1/messages"]]);
  });

  test("stop the start where one is malformed, by its name and not its value", async () => {
    const ended = await run([program("print(1)")], { env: { ANTHROPIC_BASE_URL: "http://me:secret@127.0.0.1:1" } });
    expect(ended).toMatchObject({ code: 1, stdout: "", stderr: expect.stringMatching(/^pleat: ANTHROPIC_BASE_URL /) });
    expect(ended.stderr).not.toContain("secret");
  });

  test.each([
    [".env", []],
    [".env.local", []],
    ["config/app.env", ["--settings=config/app.env"]],
    ["src/.env", ["src/deep/app.py"]],
  ])("that only %s holds are not hidden from the program", async (path, args) => {
    const files = {
      [path]: "A=1\n  # Ours\nOPENAI_BASE_URL=http://127.0.0.1:1/own\n",
      "src/deep/app.py": "",
      ".env.example": "OLLAMA_HOST=box",
    };
    const { stdout, stderr } = await run([program("print([env.OPENAI_BASE_URL, !!env.OLLAMA_HOST])"), ...args], {
      files,
    });
    expect(JSON.parse(stdout)).toEqual([null, true]);
    expect(stderr).toContain(`OPENAI_BASE_URL is set only in ${path}`);
  });

  test("are on a free loopback port whatever the config says, and past any proxy", async () => {
    const taken = Number(new URL((await startUpstream()).url).port);
    const files = { "openclaw.json": { pleat: { host: "127.0.0.2", port: taken } } };
    const script = program("print([env.OLLAMA_HOST, env.no_proxy, env.NO_PROXY])");
    const [origin, ...lists] = await printedBy([script], { files, env: { NO_PROXY: ".corp" } });
    expect(origin).toMatch(new RegExp(`^http://127\\.0\\.0\\.1:(?!${taken}$)\\d+$`));
    expect(lists).toEqual([".corp,127.0.0.1", ".corp,127.0.0.1"]);
  });

  test("take Messages without the version, as Vercel's SDK sends them", async () => {
    const upstream = await startUpstream();
    const script = 'await post(env.ANTHROPIC_BASE_URL + "/messages", {}, { "anthropic-version": "2023-06-01" })';
    await run([...to(upstream), program(script)]);
    expect(pathsAt(upstream)).toEqual(["/v1/messages"]);
  });

  test("of an outer run lead past it, to its upstream", async () => {
    const upstream = await startUpstream();
    const { stderr } = await run([...to(upstream), process.execPath, CLI, "run", program(everyFormat)]);
    expect(stderr).toMatch(/3 turns[\s\S]*no request came/);
    expect(upstream.turns().filter(({ answered }) => answered)).toHaveLength(3);
  });
});

describe("the closing lines", () => {
  test("give this run's figures, and a command that shows the dashboard later and elsewhere", async () => {
    const [upstream, home] = [await startUpstream(), tempFolder()];
    const flags = [...to(upstream), "--data-dir", "it's here"];
    await run([...flags, chatting(oversized(1))], { home });
    const script = 'print((await chat(data, { "x-conversation-id": "second-run" })).headers)';
    const { stdout, stderr } = await run([...flags, program(script, "app", oversized(2))], { home });
    const headers = JSON.parse(stdout);
    const saved = (headers["x-pleat-tokens-received"] - headers["x-pleat-tokens-sent"]).toLocaleString("en");
    const [figures, dashboard, ...more] = stderr.trim().split("\n");
    expect(figures).toMatch(new RegExp(`^pleat: 1 turn, 1 compaction, ${saved} tokens saved, [\\d,]+ spent`));
    expect(more).toEqual([]);

    const env = { HOME: tempFolder(), PLEAT_UPSTREAM: upstream.url };
    const served = spawn("/bin/sh", ["-c", `exec ${dashboard.split("run: ")[1]}`], { cwd: env.HOME, env });
    onTestFinished(() => served.kill("SIGKILL"));
    const { baseUrl } = JSON.parse((await once(served.stdout, "data"))[0]);
    expect(await (await fetch(new URL("/pleat/ui", baseUrl))).text()).toContain("second-run");
  });

  test("warn that no request came, although the program listed the models", async () => {
    const { stderr } = await run([
      ...to(await startUpstream()),
      program('await fetch(env.OPENAI_BASE_URL + "/models")'),
    ]);
    expect(stderr).toMatch(/^pleat: Warning: no request came.*\n$/);
  });

  test("name the routes on which a model wrote uncompacted, and no others", async () => {
    const script = `
      for (const path of data) await post(env.OLLAMA_HOST + path, {}, path.includes("messages") ? { "anthropic-version": "2023-06-01" } : {});
      await post(env.OLLAMA_HOST + "/v1/responses", { previous_response_id: "resp_1", input: HELLO });
      await post(env.OLLAMA_HOST + "/api/chat", { messages: [] });`;
    const paths = ["/v1/completions", "/api/generate", "/api/generate", "/v1/embeddings", "/v1/messages/count_tokens"];
    const { stderr } = await run([...to(await startUpstream()), program(script, "app", paths)]);
    expect([...stderr.matchAll(/(\d) requests? went uncompacted: (\S+)/g)].map((found) => found.slice(1))).toEqual([
      ["1", "/v1/completions"],
      ["2", "/api/generate"],
      ["1", "/v1/responses"],
    ]);
  });

  test("say that turns ran on a digest, where summary calls are refused", async () => {
    const intercept = ({ purpose }, response) => purpose && sendJson(response, 403, { error: { message: "No." } });
    const { stderr } = await run([...to(await startUpstream({ intercept })), chatting(oversized())]);
    expect(stderr).toMatch(/Warning: 1 turn ran on a digest.*run\.log/);
  });

  const WRITTEN = "The user asked for the export to be moved, which is done.";
  const SUMMARY = user(`This session is being continued from a previous conversation.\n${WRITTEN}`);
  const [OPENING, MORE] = [[user("Move the export.")], [assistant("Done."), user("Go on.")]];
  test.each([
    [
      "a summary comes into a conversation",
      true,
      [
        ["a", [...OPENING, ...MORE]],
        ["a", [SUMMARY]],
      ],
    ],
    [
      "a reply comes back as a summary",
      true,
      [
        ["", [user("Sum up.")]],
        ["", [SUMMARY]],
      ],
    ],
    [
      "a chat is resumed with its summary",
      false,
      [
        ["a", [user("Give this chat a title.")]],
        ["a", [SUMMARY]],
        ["a", [SUMMARY, ...MORE]],
      ],
    ],
  ])("where %s, warn of the app's own compaction: %s", async (_name, warns, calls) => {
    const upstream = await startUpstream({ reply: ({ raw }) => (raw.includes("Sum up.") ? WRITTEN : "Done.") });
    const script = 'for (const [id, messages] of data) await chat(messages, { "x-conversation-id": id });';
    const { stderr } = await run([...to(upstream), program(script, "app", calls)]);
    expect(stderr).toContain(`${calls.length} turns`);
    expect(stderr.includes("compacted by itself")).toBe(warns);
  });

  test("count no turn that the upstream refused, behind a proxy that is written without a scheme", async () => {
    const upstream = await startUpstream({ intercept: (_request, response) => sendJson(response, 401, { error: {} }) });
    const { stderr } = await run([...to(upstream), program("await chat()")], { env: { https_proxy: "127.0.0.1:1" } });
    expect(stderr).toContain("0 turns");
  });

  test("warn where the app asks its provider to compact", async () => {
    const script = 'await post(env.OPENAI_BASE_URL + "/responses/compact", { input: HELLO })';
    expect((await run([...to(await startUpstream()), program(script)])).stderr).toContain("compacted by itself");
  });
});

describe("a summary in flight at the end", () => {
  /** Its history is large enough to be summarised in the background, and it ends once that has begun. */
  async function ending() {
    const [begun, allowed] = [gate(), gate()];
    const summary = () => {
      begun.open();
      return allowed.opened.then(() => summaryOf("Late."));
    };
    const growing = Array.from({ length: 12 }, (_, at) => [...exchanges(40 + at), user("And now?")]);
    const script = "for (const one of data) await chat(one); fs.readFileSync(0);";
    const running = start([...to(await startUpstream({ summary })), program(script, "app", growing)]);
    await begun.opened;
    running.child.stdin.end();
    await running.shows("Waiting", "stderr");
    return { ...running, allowed };
  }

  test("is waited for", async () => {
    const { allowed, ended } = await ending();
    allowed.open();
    expect((await ended).stderr).toContain("1 compaction,");
  });

  test("is given up on a signal, which leaves the program's status", async () => {
    const { child, ended } = await ending();
    child.kill("SIGINT");
    expect(await ended).toMatchObject({ code: 0, stderr: expect.stringContaining("0 compactions,") });
  });
});

test("the log is a private, bounded file in the data folder, with no key or content", async () => {
  const dataDir = tempFolder();
  const path = join(dataDir, "run.log");
  writeFileSync(path, Buffer.alloc(4 * 1024 * 1024));
  await run([...to(await startUpstream()), "--data-dir", dataDir, chatting([user("Rosebud")])]);
  const log = readFileSync(path, "utf8");
  expect(JSON.parse(log.split("\n").at(-2))).toMatchObject({ msg: "request", status: 200 });
  expect(log).not.toMatch(/Rosebud|made-up-key|\0/);
  expect([statSync(path).mode & 0o777, statSync(`${path}.1`).size]).toEqual([0o600, 4 * 1024 * 1024]);
});

test("runs that start at once on a new data folder, beside a server, store every turn under one tenant", async () => {
  const [upstream, dataDir] = [await startUpstream(), join(tempFolder(), "new")];
  const script = `for (const one of data) {
    const { status, headers } = await chat(one, { "x-conversation-id": args[0] });
    if (status !== 200 || headers["x-pleat-degraded"]) print([status, headers["x-pleat-degraded"]]);
  }`;
  const growing = Array.from({ length: 20 }, (_, at) => [...exchanges(55 + at), user("And now?")]);
  const [ids, app] = [["a", "b", "c", "d"], program(script, "app", growing)];
  const [server, ...runs] = await Promise.all([
    spawnPleat({ upstream, dataDir }),
    ...ids.map((id) => run([...to(upstream), "--data-dir", dataDir, app, id])),
  ]);
  expect(runs).toMatchObject(ids.map(() => ({ code: 0, stdout: "", stderr: expect.stringContaining("20 turns") })));
  const own = { authorization: "Bearer made-up-key" };
  const listed = await (await fetch(`${server.origin}/pleat/conversations`, { headers: own })).text();
  for (const id of ids) expect(listed).toContain(`"id":"${id}"`);
  const stored = JSON.parse((await runCli(["conversations", "list", "--json", "--data-dir", dataDir])).stdout);
  expect(stored).toHaveLength(ids.length);
  expect(readFileSync(join(dataDir, "run.log"), "utf8")).not.toMatch(/"level":"(?:warn|error)"/);
});

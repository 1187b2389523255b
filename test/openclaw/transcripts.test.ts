import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { checkpointId } from "../../src/history/checkpoint.js";
import { oversized, viewIn } from "../support/folding.js";
import { assistant, exchanges, filler, system, toolRound, user } from "../support/histories.js";
import { configWith, rig, runCli, tempFolder } from "../support/pleat.js";

const SESSION = readFileSync(new URL("../fixtures/openclaw-session.jsonl", import.meta.url), "utf8");
const SESSION_ID = "0f6c1d52-7a0e-4b7b-9d55-3c1f2b6a9e10";
const ONE = { "x-conversation-id": "one" };
const entriesIn = (text: string) =>
  text
    .trim()
    .split("\n")
    .map((line) => JSON.parse(line));

/** `pleat conversations` on a data folder. */
function commandsOn(dataDir = tempFolder()) {
  const run = (args, input = "") => runCli(["conversations", ...args, "--data-dir", dataDir], { input });
  return {
    run,
    text: async (...args) => (await run(args)).stdout,
    json: async (...args) => JSON.parse((await run([...args, "--json"])).stdout),
  };
}

const IMAGE = { type: "image_url", image_url: { url: "data:image/png;base64,QUJD" } };
const VARIED = [
  system("Be brief."),
  { ...user([{ type: "text", text: "Look 看 😀" }, IMAGE]), name: "ann" },
  ...toolRound("a", "lookup", { order: "KX-1" }, "Error: no such order"),
  system("A note in the middle."),
  { ...assistant("Nothing there."), refusal: null, reasoning_content: "Hm." },
  ...oversized(),
];

async function recorded(config = {}) {
  const { upstream, pleat } = await rig({ window: 16_000, config });
  await pleat.chat(VARIED, ONE);
  return { upstream, pleat, ...commandsOn(pleat.dataDir) };
}

describe("export", () => {
  test("the route and the command give the same OpenClaw session, with the compaction after the tail that it keeps", async () => {
    const { pleat, text } = await recorded();
    const session = (await pleat.get("/pleat/conversations/one/transcript")).text;
    expect(await text("export", "one")).toBe(session);

    const [header, ...entries] = entriesIn(session);
    expect(header).toMatchObject({ type: "session", version: 3, id: expect.stringMatching(/^[\da-f-]{36}$/) });
    expect(entries.map(({ parentId }) => parentId)).toEqual([null, ...entries.slice(0, -1).map(({ id }) => id)]);
    expect(entries.slice(0, 3).map(({ message }) => message)).toMatchObject([
      { role: "user", content: [{ text: "Look 看 😀" }, { type: "image", data: "QUJD", mimeType: "image/png" }] },
      { role: "assistant", content: [{ type: "toolCall", arguments: { order: "KX-1" } }], stopReason: "toolUse" },
      { role: "toolResult", toolName: "lookup", isError: true },
    ]);
    const [compaction, reply] = entries.slice(-2);
    expect([compaction.type, reply.message.content[0].text]).toEqual(["compaction", "OK."]);
    expect(entries.find(({ id }) => id === compaction.firstKeptEntryId).message.role).toBe("user");
  });

  test("it imports back to the same transcript, branches included, and its checkpoint needs no new summary", async () => {
    const { pleat } = await recorded();
    await pleat.chat([...VARIED.slice(0, -1), user("Another ending.")], ONE);
    await pleat.chat(VARIED, ONE);
    const session = (await pleat.get("/pleat/conversations/one/transcript")).text;

    const fresh = await rig({ window: 16_000 });
    const there = commandsOn(fresh.pleat.dataDir);
    expect((await there.run(["import", "-"], session)).stdout).toContain('as "one"');
    expect(await there.text("export", "one")).toBe(session);
    expect((await there.json("export", "one")).messages).toEqual([...VARIED, assistant("OK.")]);
    const next = await fresh.pleat.chat([user("Go on.")], {
      ...ONE,
      "x-pleat-history": "stored",
      authorization: undefined,
    });
    expect([next.action, fresh.upstream.summaries()]).toEqual(["reused", []]);
    expect((await there.text("export", "one")).startsWith(session)).toBe(true);
  });

  test("--at restores the messages to resume from, and branch goes on from them", async () => {
    const { upstream, pleat, json, text } = await recorded();
    const view = upstream.turns()[0].body.messages;
    await pleat.chat([...VARIED, assistant("OK."), user("A later turn.")], ONE);
    const [{ id: checkpoint }] = (await json("show", "one")).checkpoints;
    expect((await json("export", "one", `--at=${checkpoint}`)).messages).toEqual([...view, assistant("OK.")]);
    expect(
      entriesIn(await text("export", "one", "--at", "latest")).filter(({ type }) => type === "message"),
    ).toHaveLength(view.length - 1);

    expect(await json("branch", "one", "--at", checkpoint, "--id", "two")).toMatchObject({
      id: "two",
      branchedFrom: "one",
    });
    await json("delete", "one");
    await pleat.chat([user("Another way.")], { "x-conversation-id": "two", "x-pleat-history": "stored" });
    expect(upstream.turns().at(-1).body.messages).toEqual([...view, assistant("OK."), user("Another way.")]);
    expect(upstream.summaries()).toHaveLength(1);
  });
});

describe("import", () => {
  test("OpenClaw's session goes on from its active branch and its compaction, and exports with every field", async () => {
    const { upstream, pleat } = await rig();
    const { run, text } = commandsOn(pleat.dataDir);
    await run(["import", "-"], SESSION);
    expect(entriesIn(await text("export", SESSION_ID)).slice(1)).toEqual(entriesIn(SESSION).slice(1));
    await pleat.chat([user("And now?")], {
      "x-conversation-id": SESSION_ID,
      "x-pleat-history": "stored",
      authorization: undefined,
    });
    expect(viewIn(upstream)).toMatch(
      /^<conversation-record>[\s\S]*lack of an index[\s\S]*Add the index\.\nAdded\.\nAnd now\?$/,
    );
  });

  test("an older checkpoint copy imports beside its session, and the same file twice is refused", async () => {
    const { run, json } = commandsOn();
    const file = join(tempFolder(), `${SESSION_ID}.checkpoint.7d1e.jsonl`);
    writeFileSync(file, SESSION.split("\n").slice(0, 6).join("\r\n"));
    await run(["import", "-"], SESSION);
    expect(await json("import", file)).toMatchObject({ id: `${SESSION_ID}.checkpoint.7d1e`, messages: 4 });
    expect(await run(["import", file])).toMatchObject({ code: 1, stderr: expect.stringContaining("already has") });
  });

  test("a session of the first version, with no ids, is read as a list", async () => {
    const linear = entriesIn(SESSION)
      .filter(({ id }) => id !== "a0000006")
      .map(({ id, parentId, version, firstKeptEntryId, ...entry }) => ({ ...entry, firstKeptEntryIndex: 6 }));
    const { run, json } = commandsOn();
    await run(["import", "-", "--id", "old"], linear.map((entry) => JSON.stringify(entry)).join("\n"));
    expect(await json("show", "old")).toMatchObject({ messages: 6, checkpoints: [{ messages: 4 }] });
  });

  test("what is wrong with a session is named, and nothing is stored", async () => {
    const { run, json } = commandsOn();
    for (const [input, cause] of [
      [SESSION.slice(0, -30), "line 11 is not a JSON object"],
      [SESSION.replace('"id":"a0000003"', '"id":"b"'), 'line 5 has a "parentId"'],
      [SESSION + SESSION, "line 12 starts a second session"],
      [SESSION.replace('"version":3', '"version":9'), "version 9"],
    ])
      expect(await run(["import", "-"], input)).toMatchObject({ code: 1, stderr: expect.stringContaining(cause) });
    expect(await json("list")).toEqual([]);
  });

  test("replay reads a session too", async () => {
    expect(JSON.parse((await runCli(["replay", "-", "--json"], { input: SESSION })).stdout).turns).toBe(3);
  });
});

test("list, show, search and delete work beside a running server, and stored text cannot steer the terminal", async () => {
  const { pleat, json, text, run } = await recorded();
  await pleat.chat([user("An \u001b[2J escape, 100% (sure).")], { ...ONE, authorization: "Bearer sk-other" });
  const [other, own] = await json("list");
  expect(own).toMatchObject({ id: "one", messages: VARIED.length, compactions: 1 });
  expect((await run(["show", "one"])).stderr).toContain("Name one with --tenant");
  expect(await text("show", "one", "--tenant", own.tenant)).toMatch(/summary +threshold[\s\S]*Summary number 1/);
  expect(await json("search", "SUCH", "order")).toMatchObject([{ id: "one", role: "tool", position: 3 }]);
  expect(await text("search", "100% (sure")).toContain("An \uFFFD[2J escape");
  await json("delete", "one", "--tenant", own.tenant);
  expect(await json("list")).toEqual([other]);
});

describe("maxActiveTranscriptBytes", () => {
  const config = configWith({ maxActiveTranscriptBytes: "20kb" });

  test("it compacts by itself, counting the bytes after the newest cut", async () => {
    const { pleat } = await rig({ window: 128_000, config });
    const chat = pleat.conversation();
    const actions = [];
    for (let turn = 0; turn < 40; turn++) actions.push((await chat.say(filler(150, turn))).action);
    expect(actions.join(" ")).toMatch(/^(none ){15,20}compacted( reused){6,12} compacted( reused){6,12}/);
  });

  test("it never fires when nothing can be folded", async () => {
    const { upstream, pleat } = await rig({ window: 128_000, config });
    expect((await pleat.chat([user(filler(9000))])).action).toBe("none");
    expect(upstream.summaries()).toEqual([]);
  });
});

test("truncateAfterCompaction starts a successor without retried messages, and keeps its predecessor", async () => {
  const { pleat } = await rig({ window: 16_000, config: configWith({ truncateAfterCompaction: true }) });
  const [retried, repeated] = [
    "Please send the quarterly report to finance.",
    "Please read that last paragraph again.",
  ];
  const tail = [
    user(repeated),
    assistant("Read."),
    user(repeated),
    assistant("Read."),
    user(retried),
    user(retried.toUpperCase()),
    user("ok"),
    user("ok"),
  ];
  const history = [...exchanges(70), ...tail];
  await pleat.chat(history, ONE);
  await pleat.chat([...history, assistant("OK."), ...exchanges(55, 200, 1), user("More.")], ONE);

  const sessionAt = async (at = "") =>
    entriesIn((await pleat.get(`/pleat/conversations/one/transcript${at && `?at=${at}`}`)).text);
  const [first, second] = (await pleat.get("/pleat/conversations/one")).json.checkpoints;
  const [full, successor, active] = [
    await sessionAt(),
    await sessionAt(first.successor),
    await sessionAt(second.successor),
  ];
  expect([successor[0], active[0]]).toMatchObject([
    { id: first.successor, parentSession: full[0].id },
    { parentSession: first.successor },
  ]);
  const said = (entries) => entries.flatMap(({ message }) => (message?.role === "user" ? message.content[0].text : []));
  expect(said(successor).filter((text) => !/^Question|^More/.test(text))).toEqual([
    repeated,
    repeated,
    retried,
    "ok",
    "ok",
  ]);
  expect(said(successor)).not.toContain(history[0].content);
  expect(successor.find(({ type }) => type === "compaction").summary).toBe(first.text);
  expect(said(full)).toHaveLength(70 + 6 + 56);

  const { run, json } = commandsOn();
  await run(["import", "-", "--id", "next"], active.map((entry) => JSON.stringify(entry)).join("\n"));
  expect((await json("export", "next")).messages[0].content).toMatch(/^<conversation-record>[\s\S]*\n\nQuestion \d+\./);
});

test("no checkpoint's id reads as a flag", () => {
  expect(Array.from({ length: 1000 }, (_, n) => checkpointId(`${n}`)).filter((id) => id.startsWith("-"))).toEqual([]);
});

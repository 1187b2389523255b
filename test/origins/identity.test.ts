// What an app changes or moves between requests keeps the conversation's id and its checkpoints.
import { describe, expect, test } from "vitest";
import { viewIn } from "../support/folding.js";
import { assistant, exchanges, filler, system, user } from "../support/histories.js";
import { rig, runCli, startPleat } from "../support/pleat.js";
import { summaryOf } from "../support/upstream.js";
import { parts, work } from "./history.js";

const TASK = "Could the export be moved to the new service?";
/** A summariser that repeats each marked word, so that a checkpoint shows what it was made from. */
const script = {
  summary: ({ raw }) => summaryOf(`Seen: ${[...new Set(raw.toString().match(/mark_\d+/g))].join(" ")}.`),
};

/** The pieces of the history that more than one summary call has read. */
function readTwice(upstream): string[] {
  const read = upstream.summaries().flatMap(({ raw }) => raw.toString().match(/(?:Question|Output) \d+\./g) ?? []);
  expect(read.length).toBeGreaterThan(10);
  return read.filter((piece, at) => read.indexOf(piece) < at);
}

const onFirst =
  (frame) =>
  ([first, ...rest], n) => [frame(first.content, `mark_${n}`), ...rest];
const onNewest = (frame) => (history, n) => {
  const at = history.findLastIndex(({ role }) => role === "user");
  return history.with(at, frame(history[at].content, `mark_${n}`));
};
const atDepth = (note, depth) => (history, n) =>
  history.toSpliced(Math.max(1, history.length - depth), 0, note(`mark_${n}`));

// biome-ignore format: one row for each app
const APPS = {
  "a reminder on the first message": onFirst((text, mark) => parts(`<system-reminder>Files: ${mark}</system-reminder>`, text)),
  "an unknown block on the first message": onFirst((text, mark) => user(`<repo_tree>${mark}</repo_tree>\n\n${text}`)),
  "an instruction file that is rewritten in place": (history, n) => [user(`# Project instructions\nUse mark_${n}.`), ...history],
  "a reminder on the newest message": onNewest((text, mark) => parts(text, `<system-reminder>${mark}</system-reminder>`)),
  "a time on the newest message": (history, n) => onNewest((text) => user(`[2026-03-02 10:${10 + n}] ${text}`))(history, n),
  "retrieved passages on the newest message": onNewest((text, mark) => user(`<context>\n${mark}\n</context>\n${text}`)),
};

describe.each(Object.entries(APPS))("with %s", (_name, dress) => {
  test("an agent that folds in mid-turn keeps one id, pays once, and sees only today's", async () => {
    const { upstream, pleat } = await rig({ window: 8000, script });
    const [history, ids] = [[], new Set()];
    for (let n = 0; n < 4; n++) {
      history.push(user(`Question ${n}. ${TASK}`));
      for (const rounds of [0, 14]) {
        history.push(...work(rounds, n * 14));
        upstream.script.reply = () => (rounds ? "Done." : work(1, n * 14)[0]);
        const answer = await pleat.chat(dress(history, n));
        await pleat.idle();
        ids.add(answer.id);
        expect(answer.headers["x-pleat-degraded"]).toBeUndefined();
        const marks = (text) => [...new Set(text.match(/mark_\d+|10:\d\d/g))];
        expect(marks(viewIn(upstream))).toEqual(marks(JSON.stringify(dress(history, n))));
      }
      history.push(assistant("Done."));
    }
    expect([ids.size, readTwice(upstream)]).toEqual([1, []]);
  });
});

// biome-ignore format: one row for each note
test.each([
  ["a system note that changes", atDepth((mark) => system(`Keep to ${mark}.`), 4)],
  ["a marked note in the user's role", atDepth((mark) => user(`[Author's note: keep to ${mark}.]`), 4)],
  ["an unmarked note in the user's role", atDepth(() => user("Keep the scene in the present tense."), 4)],
  ["an unmarked note in the assistant's role", atDepth(() => assistant("Keep the scene in the present tense."), 5)],
])("%s, at a depth past the tail, keeps the summaries", async (_name, dress) => {
  const { upstream, pleat } = await rig({ window: 8000, script });
  const [talk, ids] = [exchanges(24, 900), []];
  for (let n = 0; n < 24; n++) {
    upstream.script.reply = () => talk[n * 2 + 1];
    const messages = dress(talk.slice(0, n * 2 + 1), n);
    const answer = await pleat.chat(messages);
    await pleat.idle();
    ids.push(answer.id);
    expect(answer.headers["x-pleat-degraded"]).toBeUndefined();
    const notes = (text) => text.match(/mark_\d+|present tense/g);
    expect(notes(viewIn(upstream))).toEqual(notes(JSON.stringify(messages)));
  }
  expect([new Set(ids.slice(5)).size, readTwice(upstream)]).toEqual([1, []]);
});

test("a question in a wrapping that Pleat cannot tell keeps its id from the first turn, with short replies too", async () => {
  const { pleat } = await rig();
  const [history, ids] = [[], new Set()];
  for (let n = 0; n < 4; n++) {
    const answer = await pleat.chat([...history, user(`${filler(40, n)}\nSo then, question ${n}?`)]);
    history.push(user(`question ${n}?`), answer.message);
    ids.add(answer.id);
  }
  expect(ids.size).toBe(1);
  expect(ids).not.toContain((await pleat.chat([user("Someone else's."), assistant("OK."), user("Hello?")])).id);
});

const listing = (name) => `<system-reminder>The folder holds ${name}.</system-reminder>`;
const resumed = (name, task = TASK) => [parts(listing(name), task), ...work(30)];

test("two people who differ only in their scaffolding and their reply stay apart", async () => {
  const { upstream, pleat } = await rig({ script: { reply: ({ ordinal }) => `Reply ${ordinal}.` } });
  const [one, two] = [await pleat.chat([parts(listing("a"), "Hi.")]), await pleat.chat([parts(listing("b"), "Hi.")])];
  const next = await pleat.chat([parts(listing("c"), "Hi."), one.message, user("And?")]);
  expect([next.id, two.id === one.id, upstream.faults()]).toEqual([one.id, false, []]);
});

test("new scaffolding finds the checkpoint after a restart, an edited task does not, and nor does another tenant", async () => {
  const { upstream, pleat } = await rig({ window: 16_000 });
  const first = await pleat.chat(resumed("alder"));
  await pleat.close();
  const again = await startPleat({ upstream, window: 16_000, dataDir: pleat.dataDir });
  expect(await again.chat(resumed("birch"))).toMatchObject({ id: first.id, action: "reused" });
  expect((await again.chat(resumed("birch", "Remove the import."))).action).toBe("compacted");
  expect((await again.chat(resumed("birch"), { authorization: "Bearer sk-other" })).action).toBe("compacted");
});

test("a request with new scaffolding joins the summary that is under way", async () => {
  const { upstream, pleat } = await rig({ window: 16_000 });
  await Promise.all(["alder", "birch", "cedar"].map((name) => pleat.chat(resumed(name))));
  expect(readTwice(upstream)).toEqual([]);
});

test("the transcript has each version as it came, and its latest checkpoint exports with the newest", async () => {
  const { upstream, pleat } = await rig({ window: 16_000 });
  for (const name of ["alder", "birch"]) await pleat.chat(resumed(name), { "x-conversation-id": "one" });
  const exported = async (...args) =>
    (await runCli(["conversations", "export", "one", "--data-dir", pleat.dataDir, ...args])).stdout;
  expect(await exported()).toMatch(/holds alder[\s\S]*holds birch|holds birch[\s\S]*holds alder/);
  expect(JSON.parse(await exported("--at", "latest", "--json")).messages).toEqual([
    ...upstream.turns().at(-1).body.messages,
    assistant("OK."),
  ]);
});

test("a summary that read a frame before it was known for one serves only the history that has that frame", async () => {
  const history = (name, rounds) => [user(`${TASK}\nFolder: ${name}`), ...work(rounds)];
  const { upstream, pleat } = await rig({ window: 16_000, script });
  await pleat.chat(history("mark_1", 30));
  await pleat.close();
  const config = { pleat: { frames: { scaffolding: ["Folder:"] } } };
  const later = await startPleat({ upstream, window: 16_000, dataDir: pleat.dataDir, config });
  expect((await later.chat(history("mark_1", 30))).action).toBe("reused");
  await later.chat(history("mark_1", 60));
  expect(readTwice(upstream)).toEqual([]);
  await later.chat(history("mark_2", 60));
  expect(viewIn(upstream).match(/mark_\d/g)).toEqual(["mark_2"]);
});

test("a block that ends each request keeps the id from the first, also where the app rewrites the reply's call ids", async () => {
  const { pleat } = await rig({ script: { reply: () => work(1, 7)[0] } });
  const block = user("<runtime_context>No jobs.</runtime_context>");
  const first = await pleat.chat([user(TASK), block]);
  expect((await pleat.chat([user(TASK), ...work(1), block])).id).toBe(first.id);
});

test("a first question with a time keeps its id where the client changes the reply", async () => {
  const { pleat } = await rig();
  const first = await pleat.chat([user(`[2026-03-02 10:00] ${TASK}`)]);
  expect((await pleat.chat([user(TASK), assistant("Reworded."), user("And?")])).id).toBe(first.id);
});

test("two people who share examples, and differ only inside a tag, stay apart", async () => {
  const { pleat } = await rig();
  const ask = (name) =>
    pleat.chat([...exchanges(1), user(`Classify this.\n<customer_ticket>${name}</customer_ticket>`)]);
  expect((await ask("One")).id).not.toBe((await ask("Two")).id);
});

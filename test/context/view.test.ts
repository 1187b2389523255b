// A view is plain data, and with its request and checkpoint it gives the bytes.
import fc from "fast-check";
import { expect, test } from "vitest";
import { Caches } from "../../src/caches.js";
import { clipToFit } from "../../src/context/clip.js";
import { planPruned } from "../../src/context/prune.js";
import { foldedView, viewOf, withEdits } from "../../src/context/view.js";
import { chat } from "../../src/dialects/chat/index.js";
import { responses } from "../../src/dialects/responses/index.js";
import { textContent } from "../../src/history/message.js";
import { RequestReader } from "../../src/request/reader.js";
import { renderView } from "../../src/request/render.js";
import { chatProtocol } from "../support/chat-protocol.js";
import { assistant, filler, system, toolRound, user } from "../support/histories.js";
import { budgetWith, checkpointAt, histories, SEEDED } from "./values.js";

const count = async (texts) => texts.map(({ length }) => Math.ceil(length / 4));

function read(items, dialect = chat) {
  const body = Buffer.from(JSON.stringify({ model: "m", [dialect.listKey]: items }));
  return new RequestReader(new Caches(), count, async () => new Map(), true).read("t", dialect, body);
}

const sentBy = (request, view, checkpoint?) =>
  JSON.parse(renderView(request, view, checkpoint))[request.dialect.listKey];
const TALK = [system("Be brief."), user("One."), assistant("Two."), user("Three."), assistant("Four."), user("Five.")];

test("the whole history renders as no change at all", async () => {
  const request = await read(TALK);
  const view = foldedView(request.history, undefined, []);
  expect(view).toEqual({ pinned: [], tail: [{ kind: "kept", from: 0, to: 5 }], edits: [], thinkingFrom: 0 });
  expect(renderView(request, view)).toBeUndefined();
});

test("an addition to the system text is a change, though every message is kept", async () => {
  const request = await read(TALK);
  const view = { ...foldedView(request.history, undefined, []), systemAddition: "Added." };
  expect(sentBy(request, view)).toEqual([system("Added.\n\nBe brief."), ...TALK.slice(1)]);
});

test("a folded view names its checkpoint and ranges, and holds none of their text", async () => {
  const { history } = await read(TALK);
  const edits = [0, 3].map((at) => ({ kind: "clipped", at, keep: 1, keepsMedia: true }));
  expect(foldedView(history, checkpointAt(2), edits)).toEqual({
    pinned: [],
    checkpoint: "at 2",
    tail: [{ kind: "kept", from: 2, to: 5 }],
    edits: [edits[1]],
    thinkingFrom: 0,
  });
});

test.each([
  ["joins a user message that opens the tail", 2, undefined, [user("The record.\n\nThree."), ...TALK.slice(4)]],
  ["stands alone before an assistant's", 3, undefined, [user("The record."), ...TALK.slice(4)]],
  ["leaves quotes to their own message", 3, 4, [user("The record."), TALK[4], user("Quotes.\n\nFive.")]],
  ["takes the quotes for a folded message", 3, 2, [user("The record.\n\nQuotes."), ...TALK.slice(4)]],
])("the checkpoint %s", async (_, cut, before, expected) => {
  const request = await read(TALK);
  const view = foldedView(request.history, checkpointAt(cut), [], before && [{ text: "Quotes.", before }]);
  expect(sentBy(request, view, checkpointAt(cut))).toEqual([TALK[0], ...expected]);
});

test("what cannot be folded stands before the checkpoint", async () => {
  const unread = { type: "item_reference", id: "msg_1" };
  const request = await read([user("One."), unread, user("Two."), assistant("Three."), user("Four.")], responses);
  const view = foldedView(request.history, checkpointAt(4), []);
  expect(view.pinned).toEqual([{ from: 1, to: 2 }]);
  expect(sentBy(request, view, checkpointAt(4))).toEqual([unread, user("The record.\n\nFour.")]);
});

test("an engine's summary, messages and system text stand where the view puts them", async () => {
  const request = await read(TALK);
  const tail = [
    { kind: "written", content: textContent("assistant", "Own.") },
    { kind: "kept", from: 4, to: 5 },
  ];
  const view = viewOf({
    systemAddition: "Added.",
    pinned: [],
    summary: "Summed up.",
    tail,
    edits: [],
  });
  expect(sentBy(request, view)).toEqual([
    system("Added.\n\nBe brief."),
    user("Summed up."),
    assistant("Own."),
    TALK[5],
  ]);
});

test("bound thinking is taken out where the view says so, and only there", async () => {
  const thought = { ...assistant("Four."), thinking_blocks: [{ type: "thinking", signature: "s" }] };
  const request = await read(TALK.with(4, thought));
  const view = foldedView(request.history, checkpointAt(2), []);
  const replyIn = (own) => sentBy(request, own, checkpointAt(2))[2];
  expect([replyIn({ ...view, thinkingFrom: 4 }), replyIn({ ...view, thinkingFrom: 3 })]).toEqual([TALK[4], thought]);
});

test("counting gives a new history, and leaves the one with upper bounds as it was", async () => {
  const request = await read([user("x".repeat(400))]);
  const counted = await request.counted();
  expect([counted[0].tokens, request.overcounted[0].tokens]).toEqual([104, 404]);
});

const PRUNING = {
  tools: { allow: [], deny: [] },
  keepLastAssistants: 1,
  softTrimRatio: 0.1,
  hardClearRatio: 0.3,
  minPrunableToolChars: 0,
  softTrim: { maxChars: 400, headChars: 100, tailChars: 100 },
  hardClear: { enabled: true, placeholder: "[cleared]" },
};

function itemOf({ role, calls, tokens }, at, history) {
  const text = `${at} 😀 ${filler(tokens / 4, at)}`;
  if (role === "tool") return toolRound(`c${at}`, "run", {}, text)[1];
  if (calls.length === 0) return { role, content: text };
  const end = history.findIndex((next, index) => index > at && next.role !== "tool");
  const ids = history.slice(at + 1, end < 0 ? undefined : end).map((_, n) => `c${at + 1 + n}`);
  return { role, content: null, tool_calls: ids.map((id) => toolRound(id, "run", { text }, "")[0].tool_calls[0]) };
}

test("any pruned, clipped and folded view survives JSON, and renders what was planned as a valid request", async () => {
  const kinds = new Set();
  const property = fc.asyncProperty(histories, fc.nat(), fc.nat(4000), async (outline, place, room) => {
    const items = outline.map(itemOf);
    const request = await read(items);
    const history = await request.counted();
    const starts = history.flatMap(({ role }, at) => (role === "tool" ? [] : at));
    const cut = starts[place % starts.length];
    const checkpoint = cut > 0 ? checkpointAt(cut) : undefined;
    const input = { history, checkpoints: [], budget: budgetWith(), generation: 0, mode: "idle" };
    const pruned = planPruned(input, { trimmed: 0, cleared: 0 }, PRUNING, true);
    const clips = await clipToFit(pruned.shown, cut, room, count);
    const view = foldedView(history, checkpoint, [...pruned.edits, ...clips.edits]);
    for (const { kind } of view.edits) kinds.add(kind);

    const stored = JSON.parse(JSON.stringify(view));
    expect(stored).toEqual(view);
    const said = (messages) => messages.slice(cut).map(({ text, calls }) => [text, calls]);
    expect(said(withEdits(history, stored.edits))).toEqual(said(clips.shown));

    // A request that is read afresh, and never counted, gives the same bytes.
    const body = renderView(await read(items), stored, checkpoint);
    expect(body?.toString()).toBe(renderView(request, view, checkpoint)?.toString());
    const { messages } = body ? JSON.parse(body) : { messages: items };
    expect(chatProtocol.fault({ messages }, { alternation: true })).toBeUndefined();
    const tail = messages.slice(cut - history.length).slice(1);
    expect(tail.map(({ content }) => content ?? "")).toEqual(clips.shown.slice(cut + 1).map(({ text }) => text));
  });
  await fc.assert(property, { ...SEEDED, numRuns: SEEDED.numRuns / 6 });
  expect(kinds).toEqual(new Set(["trimmed", "cleared", "clipped"]));
});

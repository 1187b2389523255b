// Carries a view to a context engine in OpenClaw's shape, and the engine's answer back.

import { isDeepStrictEqual } from "node:util";
import { openingOf, type Segment, tailOf, type View, viewOf } from "../context/view.js";
import { chat } from "../dialects/chat/index.js";
import type { Checkpoint } from "../history/checkpoint.js";
import { type Range, within } from "../history/groups.js";
import { type Content, type History, type Message, textContent } from "../history/message.js";
import { pairResults } from "../history/pairs.js";
import { parseJson } from "../json/values.js";
import { type AgentMessage, chatItemOf, toAgentMessages } from "../openclaw/messages.js";
import { bytesOf, type ParsedRequest } from "../request/request.js";

/** `originalOf` gives the message of the history that one of `messages` is, whose bytes hold its images. */
export function agentMessagesOf(
  request: ParsedRequest,
  messages: readonly Content[],
  originalOf: (content: Content, index: number) => Message | undefined,
): AgentMessage[] {
  const [at, { model }] = [Date.now(), request.fields];
  return toAgentMessages(messages, (content, index) => {
    const original = content.media.length > 0 && originalOf(content, index);
    return { at, model, item: original && parseJson(bytesOf(request, original).toString()) };
  });
}

const LEFT_OUT = "Earlier messages are left out.";

const keyOf = (message: unknown) => JSON.stringify(chatItemOf(message));

/** One view on its way through an engine. `shown` is the history with the view's edits made. */
export function assemblyOf(request: ParsedRequest, view: View, shown: History, checkpoint: Checkpoint | undefined) {
  const places = new Map<Content, number>(shown.map((message, at) => [message, at]));
  const opening = checkpoint ? [textContent("user", openingOf(view, request.history, checkpoint))] : [];
  const given = [...within(shown, view.pinned), ...opening, ...tailOf(view, shown)];
  const messages = agentMessagesOf(request, given, (content) => shown[places.get(content) ?? -1]);
  // Taken before the engine runs, since it may edit what it is given.
  const givenKeys = messages.map(keyOf);
  const marks = new Map(given.map(({ callId, cacheMark }) => [callId, cacheMark]));

  /** Messages that the engine left alone keep their bytes, and so their unknown fields. */
  function viewFrom(answer: readonly unknown[], systemAddition: string | undefined): { view: View; changed: boolean } {
    const keys = answer.map(keyOf);
    if (isDeepStrictEqual(keys, givenKeys)) return { view: viewOf({ ...view, systemAddition }), changed: false };

    // From the end, since of equal messages it is the newest that engines keep.
    const twins = new Map<string, number[]>();
    for (const [at, key] of givenKeys.entries()) twins.set(key, [...(twins.get(key) ?? []), at]);
    const known = (key: string) => given[twins.get(key)?.pop() ?? -1] ?? chat.content(parseJson(key ?? "")) ?? [];
    const [first, ...rest] = paired(keys.toReversed().flatMap(known).reverse());
    if (!first) throw new RangeError("no messages");
    // An engine's own summary is joined to a user message after it, as a checkpoint is.
    const summary = first.role === "user" && !places.has(first) && rest.length > 0 ? first.text : undefined;
    const said = summary === undefined ? [first, ...rest] : rest;
    const strays = request.dialect.strictOrder ? misplacedNotes(said, summary !== undefined) : new Set();
    const [tail, pinned] = [[] as Segment[], [] as Range[]];
    for (const content of said) {
      const [at, run] = [places.get(content), tail.at(-1)];
      if (at === undefined) tail.push({ kind: "written", content: standIn(content, strays.has(content)) });
      else if (strays.has(content)) pinned.push({ from: at, to: at + 1 });
      else if (run?.kind === "kept" && run.to === at) run.to++;
      else tail.push({ kind: "kept", from: at, to: at + 1 });
    }
    const speaker = said.find((content) => !strays.has(content));
    const unopened = request.dialect.strictOrder && speaker?.role !== "user" && !speaker?.pin;
    const opening = summary ?? (unopened ? LEFT_OUT : undefined);
    return { view: viewOf({ systemAddition, pinned, summary: opening, tail, edits: view.edits }), changed: true };
  }

  /** A result that the engine has rewritten keeps its cache mark. A system message with no place goes as the user's. */
  function standIn(content: Content, stray: boolean): Content {
    const cacheMark = content.role === "tool" ? marks.get(content.callId) : undefined;
    return { ...content, role: stray ? "user" : content.role, cacheMark };
  }
  return { messages, viewFrom };
}

/** Without results whose call is gone, and calls whose result is, since providers refuse both. */
function paired(messages: readonly Content[]): Content[] {
  const pairs = pairResults(messages);
  const answered = new Set([...pairs.values()].map(({ call }) => call));
  return messages.flatMap((message, index) => {
    if (message.role === "tool") return pairs.has(index) ? [message] : [];
    const calls = message.calls.filter((call) => answered.has(call));
    if (calls.length === message.calls.length) return [message];
    return calls.length > 0 || message.text ? [{ ...textContent(message.role, message.text), calls }] : [];
  });
}

/** The system messages that do not stand between a user's message, or a result, and a reply or the end. */
function misplacedNotes(messages: readonly Content[], afterSummary: boolean): Set<Content> {
  const strays = new Set<Content>();
  let [notes, asked] = [[] as Content[], afterSummary];
  for (const message of [...messages, textContent("assistant", "")]) {
    if (message.role === "system") notes.push(message);
    else {
      if (!asked || message.role !== "assistant") for (const note of notes) strays.add(note);
      [notes, asked] = [[], message.role !== "assistant"];
    }
  }
  return strays;
}

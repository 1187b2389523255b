// Writes OpenClaw's session JSONL, version 3. What that format has no place for goes under a `pleat` key.

import { hash } from "node:crypto";
import { isDeepStrictEqual } from "node:util";
import { dialectNamed } from "../dialects/index.js";
import type { Checkpoint } from "../history/checkpoint.js";
import { shortHash } from "../history/identity.js";
import { callNamer } from "../history/pairs.js";
import { branchOf, type ImportedLine, type Transcript, type TranscriptMessage } from "../history/transcript.js";
import { asObject, parseJson } from "../json/values.js";
import { chatItemOf, toAgentMessage } from "./messages.js";
import { successorsOf } from "./successors.js";

const UUID = /^[\da-f]{8}(?:-[\da-f]{4}){3}-[\da-f]{12}$/i;
const iso = (time: number) => new Date(time).toISOString();

/** Names a checkpoint in a way that an import into another store or tenant keeps. */
export const markOf = ({ hash, text }: Pick<Checkpoint, "hash" | "text">) => shortHash(`${hash}\n${text}`);

function sessionIdOf({ conversation: { id } }: Transcript): string {
  return UUID.test(id) ? id : hash("sha256", id).replace(/^(.{8})(.{4}).(.{3}).(.{3})(.{12}).*/, "$1-$2-8$3-8$4-$5");
}

/** Gives each entry its id and its line. */
class Lines {
  readonly #lines: string[] = [];
  readonly #ids = new Set<string>();
  readonly #toolNames = new Map<string, string>();
  readonly #named = callNamer();
  last: string | null = null;

  constructor(private readonly model: string) {}

  keep(line: string): void {
    const { id } = asObject(parseJson(line));
    this.#lines.push(line);
    if (typeof id !== "string") return;
    this.#ids.add(id);
    this.last = id;
  }

  add(type: string, seed: string, parentId: string | null, at: number, fields: (id: string) => object): string {
    let id = hash("sha256", seed).slice(0, 8);
    while (this.#ids.has(id)) id = hash("sha256", id).slice(0, 8);
    this.keep(JSON.stringify({ type, id, parentId, timestamp: iso(at), ...fields(id) }));
    return id;
  }

  message(given: TranscriptMessage, parentId: string | null): string {
    const stored = dialectNamed(given.dialect).callsByOrder ? this.#named(given) : given;
    for (const { id, name } of stored.calls) this.#toolNames.set(id, name);
    const [item, toolName] = [parseJson(stored.body), this.#toolNames.get(stored.callId ?? "")];
    const message = toAgentMessage(stored, { at: stored.createdAt, model: this.model, toolName, item });
    const exact = stored.dialect === "chat" && isDeepStrictEqual(chatItemOf(message), item);
    const pleat = exact ? undefined : { dialect: stored.dialect, item: stored.body };
    const add = (type: string, fields: object) => this.add(type, stored.hash, parentId, stored.createdAt, () => fields);
    if (message.role !== "custom") return add("message", { message, pleat });
    const { customType, content, display } = message;
    return add("custom_message", { customType, content, display, pleat });
  }

  /** With nothing kept, OpenClaw has the entry point at itself. */
  compaction(checkpoint: Checkpoint, parentId: string | null, firstKept: string | undefined): string {
    const { id, kind, trigger, generation, summary, summarised, notes, window, allowance, successor, parts } =
      checkpoint;
    const facts = { id, kind, trigger, generation, summary, summarised, notes, window, allowance, successor };
    return this.add("compaction", markOf(checkpoint), parentId, checkpoint.createdAt, (entryId) => ({
      summary: checkpoint.text,
      firstKeptEntryId: firstKept ?? entryId,
      tokensBefore: Math.round(checkpoint.tokensBefore),
      pleat: { ...facts, bound: (checkpoint.boundTo ?? checkpoint.readFor) !== undefined, parts },
    }));
  }

  after({ conversation, systemMessages }: Transcript, header: object, own: object): string {
    const pleat = { ...own, model: conversation.model, system: systemMessages };
    const first = JSON.stringify({ type: "session", version: 3, ...header, cwd: "", pleat });
    return `${[first, ...this.#lines].join("\n")}\n`;
  }
}

/** The full history, every branch included. Lines that came by import go out as they came. */
export function sessionOf(transcript: Transcript, imported: readonly ImportedLine[]): string {
  const { conversation, messages, checkpoints } = transcript;
  const lines = new Lines(conversation.model);
  /** By chain hash: a message's entry, and the entry that its children hang from. */
  const [entries, tips] = [new Map<string, string>(), new Map<string, string>()];
  for (const { body, hash, mark } of imported) {
    lines.keep(body);
    if (mark && lines.last) entries.set(mark, entries.get(mark) ?? lines.last);
    if (hash && lines.last) tips.set(hash, lines.last);
  }

  const due = checkpoints.flatMap((checkpoint) => {
    if (entries.has(markOf(checkpoint))) return [];
    const branch = branchOf(transcript, checkpoint).slice(0, Math.max(checkpoint.cut, checkpoint.historyLength));
    return [{ checkpoint, after: branch.at(-1)?.hash, firstKept: branch[checkpoint.cut]?.hash ?? "" }];
  });
  for (const stored of messages) {
    const { hash, parent } = stored;
    if (!entries.has(hash)) {
      const id = lines.message(stored, tips.get(parent ?? "") ?? null);
      entries.set(hash, id);
      tips.set(hash, id);
    }
    // A compaction's line follows the tail that it keeps.
    for (const { checkpoint, firstKept } of due.filter(({ after }) => after === hash))
      tips.set(hash, lines.compaction(checkpoint, tips.get(hash) ?? null, entries.get(firstKept)));
  }

  const targetId = tips.get(transcript.branch.at(-1)?.hash ?? "");
  if (targetId && targetId !== lines.last)
    lines.add("leaf", targetId, targetId, conversation.updatedAt, () => ({ targetId }));
  const header = { id: sessionIdOf(transcript), timestamp: iso(conversation.createdAt) };
  return lines.after(transcript, header, { conversation: conversation.id, seed: conversation.seed || undefined });
}

/** A session that holds only a checkpoint and the messages that it keeps. */
export function foldedSessionOf(
  transcript: Transcript,
  checkpoint: Checkpoint,
  tail: readonly TranscriptMessage[],
): string {
  const lines = new Lines(transcript.conversation.model);
  const kept = tail.filter(({ position }) => position < checkpoint.historyLength);
  const [firstKept] = kept.map((stored) => lines.message(stored, lines.last));
  lines.compaction(checkpoint, lines.last, firstKept);
  for (const stored of tail.slice(kept.length)) lines.message(stored, lines.last);

  const before = successorsOf(transcript, checkpoint).findLast(({ cut }) => cut < checkpoint.cut);
  const id =
    checkpoint.successor ??
    sessionIdOf({ ...transcript, conversation: { ...transcript.conversation, id: checkpoint.id } });
  const parentSession = before?.successor ?? sessionIdOf(transcript);
  return lines.after(transcript, { id, timestamp: iso(checkpoint.createdAt), parentSession }, {});
}

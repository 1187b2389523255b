// Maps fields to their stored names, so that renaming one in the code changes nothing on disk.
import type { Checkpoint } from "../history/checkpoint.js";
import type { Conversation, Slide } from "../history/conversation.js";
import type { ConversationRow } from "./schema.js";

/** Each field's key in a checkpoint's JSON. A released key never changes. */
// biome-ignore format: a list of fields reads better in rows
const CHECKPOINT_KEYS = Object.entries({
  id: "id", kind: "kind", cut: "cut", hash: "hash", trigger: "trigger", boundTo: "boundTo", generation: "generation",
  summary: "summary", summarised: "summarised", notes: "notes", text: "text", tokens: "tokens", window: "window",
  allowance: "allowance", historyLength: "historyLength", tokensBefore: "tokensBefore", flushFailed: "flushFailed",
  fleeting: "fleeting", successor: "successor", createdAt: "createdAt", parts: "parts", core: "core",
  summarisedCore: "summarisedCore", carryRoom: "carryRoom", framesRead: "framesRead", readFor: "readFor",
  readPrompt: "readPrompt", readAt: "readAt", tokensAfter: "tokensAfter", ratio: "ratio", failure: "failure",
} satisfies Record<Exclude<keyof Checkpoint, "storedHash">, string>);

export function encodeCheckpoint(checkpoint: Checkpoint): string {
  const entries = CHECKPOINT_KEYS.map(([field, key]) => [key, Reflect.get(checkpoint, field)]);
  return JSON.stringify(Object.fromEntries(entries));
}

/** A LIKE pattern for those whose `readFor` is this key. No text can match it, since quotes are escaped there. */
export const readFor = (key: string) => `%"readFor":"${key}"%`;

export function decodeCheckpoint({ body }: { body: string }): Checkpoint {
  const stored: Record<string, unknown> = JSON.parse(body);
  return Object.fromEntries(CHECKPOINT_KEYS.map(([field, key]) => [field, stored[key]])) as unknown as Checkpoint;
}

/** A model's name as it is stored. PostgreSQL takes no NUL in a text. */
export const storedName = (model: string) => model.slice(0, 200).replaceAll("\0", "");

/** The columns of the fields that are given. */
export function encodeConversation(whole: Conversation): ConversationRow;
export function encodeConversation(changes: Partial<Conversation>): Partial<ConversationRow>;
export function encodeConversation(c: Partial<Conversation>): Partial<ConversationRow> {
  // biome-ignore format: a list of fields reads better in rows
  const row = {
    key: c.key, tenant: c.tenant, id: c.id, dialect: c.dialect, seed: c.seed,
    model: c.model && storedName(c.model), title: c.title,
    root: c.firstMessageHash, opening: c.firstRequestLength, head: c.head?.hash, length: c.head?.length,
    asked: c.lastRequest?.hash, askedLength: c.lastRequest?.length, generation: c.generation, revision: c.revision,
    received: c.received, sent: c.sent, window: c.window, spentInput: c.spent?.input, spentOutput: c.spent?.output,
    trimmed: c.pruning?.trimmed, cleared: c.pruning?.cleared, lead: c.systemHash, restartedAs: c.restartedAs,
    branchedFrom: c.branchedFrom, textless: c.lacksText === undefined ? undefined : Number(c.lacksText),
    prunedAt: c.pruning?.hash, viewChanges: c.lastView?.changes, thinkingFrom: c.lastView?.thinkingFrom,
    slide: c.slide && JSON.stringify([c.slide.tip.hash, c.slide.tip.length, c.slide.kept]), mark: c.replyMark,
    core: c.requestCore, outline: c.outline,
    routing: c.routing, epoch: c.epoch, createdAt: c.createdAt, updatedAt: c.updatedAt,
  } satisfies Record<keyof ConversationRow, unknown>;
  // Each turn comes here, and a loop takes a fraction of the time of `Object.entries`.
  const given: Record<string, unknown> = {};
  for (const column in row) if (Reflect.get(row, column) !== undefined) given[column] = Reflect.get(row, column);
  return given;
}

export function decodeConversation(row: ConversationRow): Conversation {
  // biome-ignore format: a list of fields reads better in rows
  return {
    key: row.key, tenant: row.tenant, id: row.id, dialect: row.dialect, model: row.model, seed: row.seed,
    firstMessageHash: row.root, firstRequestLength: row.opening, head: { hash: row.head, length: row.length },
    lastRequest: { hash: row.asked, length: row.askedLength }, generation: row.generation, revision: row.revision,
    received: row.received, sent: row.sent, window: row.window, spent: { input: row.spentInput, output: row.spentOutput },
    pruning: { trimmed: row.trimmed, cleared: row.cleared, hash: row.prunedAt }, systemHash: row.lead,
    lastView: { changes: row.viewChanges, thinkingFrom: row.thinkingFrom },
    restartedAs: row.restartedAs, requestCore: row.core, title: row.title, outline: row.outline,
    branchedFrom: row.branchedFrom, lacksText: row.textless > 0, routing: row.routing, epoch: row.epoch,
    slide: row.slide ? decodeSlide(row.slide) : null, replyMark: row.mark,
    createdAt: row.createdAt, updatedAt: row.updatedAt,
  };
}

function decodeSlide(text: string): Slide {
  const [hash, length, kept]: [string, number, string] = JSON.parse(text);
  return { tip: { hash, length }, kept };
}

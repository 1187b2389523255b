import { z } from "zod";
import { InputError } from "../errors.js";
import { type Checkpoint, checkpointId, PART_KINDS } from "../history/checkpoint.js";
import { type Conversation, prefixOf } from "../history/conversation.js";
import { shortHash } from "../history/identity.js";
import { countOne } from "../history/tokens.js";
import { branchTo, messagesAt, type StoredJson, type Transcript } from "../history/transcript.js";
import { markOf } from "../openclaw/session-writer.js";
import type { Store } from "../store/store.js";
import { count } from "../tokens/counter.js";
import type { ImportedCompaction, ImportedConversation, ImportedMessage } from "./import-file.js";

const whole = z
  .int()
  .min(0)
  .max(2 ** 31 - 1);
/** What Pleat's export says of a checkpoint. OpenClaw's own compactions have none of it. */
const exported = z.object({
  kind: z.enum(["summary", "digest"]),
  trigger: z.enum(["ahead", "threshold", "overflow", "bytes", "manual", "upgrade"]),
  generation: whole,
  summary: z.string(),
  summarised: whole,
  notes: z.array(z.string()),
  window: whole,
  allowance: z.number(),
  successor: z.string().optional(),
  bound: z.boolean(),
  parts: z.array(z.tuple([z.enum(PART_KINDS), whole, whole])).optional(),
});

async function newConversation(store: Store, tenant: string, id: string): Promise<Conversation> {
  if (!/^[ -~\u00a0-\u00ff]{1,256}$/.test(id) || id !== id.trim())
    throw new InputError("A conversation id must fit in a header: up to 256 Latin characters. Give one with --id.");
  if (await store.conversations.get(tenant, id))
    throw new InputError(`The tenant ${tenant} already has a conversation "${id}". Give the new one another --id.`);
  return store.conversations.getOrBlank(tenant, id);
}

/** Stores one branch and makes it the active one. */
function storeBranch(
  store: Store,
  conversation: Conversation,
  branch: readonly ImportedMessage[],
  systemMessages: StoredJson | undefined,
) {
  const lastRequest = prefixOf(branch.slice(0, branch.findLastIndex(({ role }) => role !== "assistant") + 1));
  const changes = {
    dialect: branch.at(-1)?.dialect ?? conversation.dialect,
    firstMessageHash: branch[0]?.hash ?? "",
    firstRequestLength: lastRequest.length,
    head: prefixOf(branch),
    lastRequest,
    systemHash: systemMessages ? shortHash(systemMessages.body) : "",
  };
  return store.recorder.record({
    conversation,
    changes,
    chain: branch,
    textOf: (index) => branch[index],
    dialect: systemMessages?.dialect ?? changes.dialect,
    systemMessages: systemMessages?.body,
  });
}

/** Stores a file's conversation under a new id, whole or not at all. */
export async function storeImported(
  store: Store,
  imported: ImportedConversation,
  tenant: string,
  id: string,
): Promise<Conversation> {
  const { model, seed, messages, head, systemMessages, lines } = imported;
  const blank = await newConversation(store, tenant, id);
  const active = branchTo(messages, head);
  const compactions = lines.flatMap(({ subject }) => (subject && "folded" in subject ? [subject] : []));
  const checkpoints: Checkpoint[] = [];
  for (const compaction of compactions) checkpoints.push(await checkpointOf(compaction, blank, checkpoints.length));
  const latest = checkpoints.findLast(({ cut, hash }) => active[cut - 1]?.hash === hash);
  const conversation = {
    ...blank,
    model,
    seed: seed.replaceAll("\0", ""),
    generation: latest?.generation ?? 0,
    createdAt: imported.createdAt ?? blank.createdAt,
  };

  try {
    const parents = new Set(messages.map(({ parent }) => parent));
    const leaves = new Set(messages.map(({ hash }) => hash).filter((hash) => !parents.has(hash) && hash !== head));
    for (const leaf of leaves) await storeBranch(store, conversation, branchTo(messages, leaf), systemMessages);
    await storeBranch(store, conversation, active, systemMessages);
    // The tenant may hold the same checkpoints already, from the conversation that was exported.
    const held = new Set((await store.checkpoints.of(conversation)).map(markOf));
    for (const checkpoint of checkpoints)
      if (!held.has(markOf(checkpoint))) await store.checkpoints.save(conversation, checkpoint);
    const rows = lines.map(({ body, tip, subject }) => {
      const mark = subject && ("folded" in subject ? markOf({ ...subject, hash: subject.folded.hash }) : subject.hash);
      return { body, hash: tip?.hash ?? null, mark: mark ?? null };
    });
    await store.transcripts.saveImported(conversation, rows);
  } catch (error) {
    await store.erasures.erase(conversation);
    throw error;
  }
  return (await store.conversations.byKey(conversation.key)) ?? conversation;
}

/** Starts a conversation from the state at a checkpoint, which then holds for it whatever the window. */
export async function storeBranchAt(store: Store, transcript: Transcript, checkpoint: Checkpoint, id: string) {
  const { tenant, model, seed, routing, id: branchedFrom } = transcript.conversation;
  const originals = messagesAt(transcript, checkpoint).map((message) => ({ ...message, at: message.createdAt }));
  if (originals.length === 0)
    throw new InputError("This conversation's messages were not stored, so it cannot be branched.");
  const blank = await newConversation(store, tenant, id);
  const conversation = { ...blank, model, seed, routing, generation: checkpoint.generation, branchedFrom };
  await storeBranch(store, conversation, originals, transcript.systemMessages);
  const readFor = checkpoint.readFor && conversation.key;
  const own = { id: checkpointId(checkpoint.id + conversation.key), boundTo: id, createdAt: Date.now() };
  await store.checkpoints.save(conversation, { ...checkpoint, ...own, readFor, readAt: undefined, trigger: "manual" });
  return (await store.conversations.byKey(conversation.key)) ?? conversation;
}

/** OpenClaw's compaction holds whatever the window, so it is bound to its conversation as a manual one is. */
async function checkpointOf(
  compaction: ImportedCompaction,
  { tenant, id }: Conversation,
  earlier: number,
): Promise<Checkpoint> {
  const { folded, newest, text, tokensBefore, at } = compaction;
  const [cut, tokens] = [folded.position + 1, (await countOne(count, text)) + 4];
  const foreign: z.infer<typeof exported> = {
    kind: "summary",
    trigger: "manual",
    bound: true,
    generation: earlier + 1,
    summary: text,
    summarised: cut,
    notes: [],
    window: 0,
    allowance: tokens,
  };
  const { bound, ...facts } = exported.safeParse(compaction.own).data ?? foreign;
  const boundTo = bound ? id : undefined;
  return {
    successor: undefined,
    ...facts,
    id: checkpointId(JSON.stringify([tenant, boundTo, folded.hash, text])),
    summarised: Math.min(facts.summarised, cut),
    cut,
    hash: folded.hash,
    boundTo,
    text,
    tokens,
    tokensBefore,
    historyLength: newest.position + 1,
    flushFailed: false,
    fleeting: false,
    createdAt: at ?? Date.now(),
  };
}

import type { Caches } from "../caches.js";
import { InputError } from "../errors.js";
import { type Checkpoint, checkpointId } from "../history/checkpoint.js";
import { blankConversation, type Conversation } from "../history/conversation.js";
import type { MemoryFiles } from "../store/memory-files.js";
import type { Tables } from "../store/schema.js";
import type { Store } from "../store/store.js";
import { checkpointNamed, exportOf, type Selection } from "./exports.js";
import { newConversation, storeBranch } from "./import.js";
import { loadTranscript, messagesAt } from "./transcript.js";

const iso = (time: number) => new Date(time).toISOString();

/** A conversation as the API and the CLI show it. */
export function describeConversation(conversation: Conversation) {
  const { id, tenant, model, head, generation, received, sent, window, branchedFrom, restartedAs } = conversation;
  return {
    id,
    tenant,
    model,
    messages: head.length,
    compactions: generation,
    tokensReceived: received,
    tokensSent: sent,
    window,
    branchedFrom,
    restartedAs,
    createdAt: iso(conversation.createdAt),
    updatedAt: iso(conversation.updatedAt),
  };
}

function describeCheckpoint(checkpoint: Checkpoint) {
  const { id, kind, trigger, cut, tokens, summary, notes, text, successor } = checkpoint;
  const sizes = { messages: cut, tokens, tokensBefore: Math.round(checkpoint.tokensBefore) };
  return { id, kind, trigger, ...sizes, summary, notes, text, successor, createdAt: iso(checkpoint.createdAt) };
}

/** Stored conversations, for people: the API, the CLI and the dashboard all go through it. */
export class Archive {
  constructor(
    readonly store: Store,
    private readonly files: MemoryFiles,
    private readonly caches?: Caches,
  ) {}

  async describe(conversation: Conversation) {
    const checkpoints = await this.store.checkpoints.of(conversation);
    return { ...describeConversation(conversation), checkpoints: checkpoints.map(describeCheckpoint) };
  }

  async export(conversation: Conversation, selection: Selection): Promise<string> {
    return exportOf(
      await loadTranscript(this.store, conversation),
      await this.store.imports.of(conversation),
      selection,
    );
  }

  /** Starts a conversation from the state at a checkpoint, which then holds for it whatever the window. */
  async branch(source: Conversation, at: string, id: string): Promise<Conversation> {
    const { store } = this;
    const transcript = await loadTranscript(store, source);
    const checkpoint = checkpointNamed(transcript, at);
    const messages = messagesAt(transcript, checkpoint);
    if (messages.length === 0)
      throw new InputError("This conversation's messages were not stored, so it cannot be branched.");
    const inherited = {
      model: source.model,
      seed: source.seed,
      generation: checkpoint.generation,
      branchedFrom: source.id,
    };
    const conversation = { ...(await newConversation(store, source.tenant, id)), ...inherited };
    const originals = messages.map((stored) => ({ ...stored, at: stored.createdAt }));
    await storeBranch(store, conversation, originals, transcript.systemMessages);
    const own = {
      id: checkpointId(checkpoint.id + conversation.key),
      boundTo: id,
      trigger: "manual",
      createdAt: Date.now(),
    } as const;
    await store.checkpoints.save(conversation, { ...checkpoint, ...own });
    return (await store.conversations.byKey(conversation.key)) ?? conversation;
  }

  async erase(conversation: Conversation): Promise<void> {
    await this.store.erasures.erase(conversation);
    this.caches?.forget(conversation.tenant);
    await this.files.remove(conversation);
  }

  /** As `erase`, but an id that `/new` left behind goes on leading to its living successor. */
  async expire(conversation: Conversation): Promise<void> {
    const { tenant, id, dialect, restartedAs } = conversation;
    await this.erase(conversation);
    if (restartedAs === null || !(await this.store.conversations.get(tenant, restartedAs))?.head.length) return;
    await this.store.recorder.record({
      conversation: blankConversation(tenant, id),
      changes: { restartedAs },
      chain: [],
      dialect,
    });
  }

  /** Drops what this process and this machine hold of a conversation that any process erased. */
  async follow({ tenant, conversation: key, at }: Tables["erasures"]): Promise<void> {
    this.caches?.forget(tenant);
    if (await this.store.conversations.byKey(key)) await this.files.removeOlderThan({ tenant, key }, at);
    else await this.files.remove({ tenant, key });
  }
}

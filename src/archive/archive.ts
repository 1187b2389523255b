import type { Caches } from "../caches.js";
import type { Settings } from "../config/settings.js";
import { transcriptMessage } from "../dialects/index.js";
import type { Checkpoint } from "../history/checkpoint.js";
import type { Conversation, Prefix } from "../history/conversation.js";
import { FrameReader } from "../history/frames.js";
import { activeBranch, type SizedLink, type Transcript, type TranscriptMessage } from "../history/transcript.js";
import { paced, pacer } from "../pace.js";
import type { ConversationFilter } from "../store/conversations.js";
import type { Trouble } from "../store/failure.js";
import type { StoreGuard } from "../store/guard.js";
import type { KeyInfo } from "../store/keys.js";
import { MemoryFiles } from "../store/memory-files.js";
import type { Tables } from "../store/schema.js";
import { Store } from "../store/store.js";
import { Eraser } from "./eraser.js";
import { checkpointNamed, exportOf, type Selection } from "./exports.js";
import { storeBranchAt, storeImported } from "./import.js";
import type { ImportedConversation } from "./import-file.js";
import { Finder, type SearchRequest, type SearchResult } from "./search/finder.js";
import { titleFromStore } from "./titles.js";
import { onActiveBranch } from "./traced.js";
import { TurnArchive } from "./turns.js";

const iso = (time: number) => new Date(time).toISOString();

/** A conversation as the API and the CLI show it. */
export function describeConversation(conversation: Conversation) {
  const { id, tenant, model, head, generation, received, sent, window, branchedFrom, restartedAs } = conversation;
  const sizes = { messages: head.length, compactions: generation, tokensReceived: received, tokensSent: sent, window };
  const times = { createdAt: iso(conversation.createdAt), updatedAt: iso(conversation.updatedAt) };
  return { id, title: conversation.title || null, tenant, model, ...sizes, branchedFrom, restartedAs, ...times };
}

function describeCheckpoint(checkpoint: Checkpoint) {
  const { id, kind, trigger, cut, tokens, summary, notes, text, successor } = checkpoint;
  const { tokensBefore, tokensAfter, failure } = checkpoint;
  const sizes = {
    messages: cut,
    tokens,
    tokensBefore: Math.round(tokensBefore),
    tokensAfter: tokensAfter && Math.round(tokensAfter),
  };
  return {
    id,
    kind,
    trigger,
    failure,
    ...sizes,
    summary,
    notes,
    text,
    successor,
    createdAt: iso(checkpoint.createdAt),
  };
}

/** What is stored, for people. The API, the dashboard and the CLI reach the store only through it. */
export class Archive {
  readonly turns = new TurnArchive((operation) => this.#run(operation));
  readonly eraser: Eraser;
  readonly #finder = new Finder((operation) => this.#run(operation));

  constructor(
    private readonly store: Store,
    files: MemoryFiles,
    /** A server's. Without one, the store's own errors reach the caller. */
    private readonly guard?: StoreGuard,
    caches?: Caches,
    private readonly frames = new FrameReader(),
  ) {
    this.eraser = new Eraser((operation) => this.#run(operation), files, caches);
  }

  /** The key with which credentials are hashed. Every replica has the same one, once its store has opened. */
  get secret(): string | undefined {
    return this.store.secret;
  }

  /** Runs a command on the store, which a server may be using at the same time. */
  static async use<T>(settings: Settings, run: (archive: Archive) => Promise<T>): Promise<T> {
    const store = await Store.open(settings);
    const files = new MemoryFiles(settings.dataDir, settings.timeZone);
    return run(new Archive(store, files, undefined, undefined, new FrameReader(settings.frames))).finally(() =>
      store.close(),
    );
  }

  async list(filter: ConversationFilter): Promise<Conversation[]> {
    const [all, pause] = [await this.#run(({ conversations }) => conversations.list(filter)), pacer()];
    for (const [at, conversation] of all.entries()) {
      all[at] = await this.#titled(conversation);
      await pause();
    }
    return all;
  }

  async byKey(key: string): Promise<Conversation | undefined> {
    const found = await this.#run(({ conversations }) => conversations.byKey(key));
    return found && this.#titled(found);
  }

  async search(request: SearchRequest): Promise<SearchResult> {
    const result = await this.#finder.search(request);
    for (const row of result.found) row.conversation = await this.#titled(row.conversation);
    return result;
  }

  /** Whose conversation with this key was erased in the last few days, if one was. */
  tenantOfErased(key: string): Promise<string | undefined> {
    return this.#run(({ erasures }) => erasures.tenantOf(key));
  }

  async describe(conversation: Conversation) {
    const made = await this.#run(({ checkpoints }) => checkpoints.of(conversation));
    const turns = await this.turns.count(conversation);
    return { ...describeConversation(conversation), turns, checkpoints: made.map(describeCheckpoint) };
  }

  /** How much `messages` would read. */
  size(conversation: Conversation): Promise<{ messages: number; bytes: number }> {
    return this.#run(({ transcripts }) => transcripts.size(conversation));
  }

  /** The latest conversation that has the message with this chain hash, and the branch that ends with it. */
  holderOf(tenant: string | undefined, hash: string): Promise<{ conversation: Conversation; end: Prefix } | undefined> {
    return this.#run(async ({ transcripts, conversations }) => {
      const place = await transcripts.placeOf(tenant, hash);
      const conversation = place && (await conversations.byKey(place.conversation));
      return conversation && { conversation, end: { hash, length: place.position + 1 } };
    });
  }

  /** The last `most` messages of the branch that leads to `end`, newest first. */
  linksBack(conversation: Conversation, end: Prefix, most: number): Promise<SizedLink[]> {
    return this.#run(({ transcripts }) => transcripts.linksBack(conversation, end, most));
  }

  /** Of every branch, or only those with these `hashes`. Empty where transcripts are off. */
  async messages(conversation: Conversation, hashes?: readonly string[]): Promise<TranscriptMessage[]> {
    const messages: TranscriptMessage[] = [];
    await paced(await this.#run(({ transcripts }) => transcripts.messages(conversation, hashes)), (stored) => {
      const message = transcriptMessage(stored);
      if (message) messages.push(message);
    });
    return messages;
  }

  async transcript(conversation: Conversation): Promise<Transcript> {
    const messages = await this.messages(conversation);
    const [systemMessages, checkpoints] = await this.#run((store) =>
      Promise.all([store.transcripts.systemMessages(conversation), store.checkpoints.of(conversation)]),
    );
    const stored = {
      conversation,
      systemMessages,
      messages,
      branch: activeBranch(messages, conversation),
      checkpoints,
    };
    return { ...stored, checkpoints: await onActiveBranch(this.frames, stored) };
  }

  async export(conversation: Conversation, selection: Selection): Promise<string> {
    const transcript = await this.transcript(conversation);
    const imported = await this.#run(({ transcripts }) => transcripts.imported(conversation));
    return exportOf(transcript, imported, selection, this.frames);
  }

  async import(imported: ImportedConversation, tenant: string, id: string): Promise<Conversation> {
    return this.#titled(await this.#run((store) => storeImported(store, imported, tenant, id)));
  }

  async branch(source: Conversation, at: string, id: string): Promise<Conversation> {
    const transcript = await this.transcript(source);
    return this.#titled(
      await this.#run((store) => storeBranchAt(store, transcript, checkpointNamed(transcript, at), id)),
    );
  }

  createKey(tenant: string) {
    return this.#run(({ keys }) => keys.create(tenant));
  }

  listKeys(): Promise<KeyInfo[]> {
    return this.#run(({ keys }) => keys.list());
  }

  revokeKey(id: string): Promise<boolean> {
    return this.#run(({ keys }) => keys.revoke(id));
  }

  /** `undefined` where the store is down. */
  async tenantOfKey(keyHash: string): Promise<{ value: string | undefined } | undefined> {
    return this.guard?.attempt(({ keys }) => keys.tenantOf(keyHash));
  }

  /** Where this fails, the session is still ended once the store is back, if this process lives that long. */
  async signOut(session: Tables["signouts"]): Promise<void> {
    const add = ({ signouts }: Store) => signouts.add(session);
    await this.#run(add).catch((error: unknown) => {
      this.guard?.defer(session.id, add);
      throw error;
    });
  }

  isSignedOut(id: string): Promise<boolean> {
    return this.#run(async ({ signouts }) => {
      await this.guard?.catchUp(id);
      return signouts.has(id);
    });
  }

  async health(): Promise<Trouble | "ok"> {
    return this.guard?.health() ?? "ok";
  }

  copyTo(file: string): Promise<void> {
    return this.store.copyTo(file);
  }

  async #titled(conversation: Conversation): Promise<Conversation> {
    if (conversation.title !== null) return conversation;
    return { ...conversation, title: await this.#run((store) => titleFromStore(store, this.frames, conversation)) };
  }

  #run<T>(operation: (store: Store) => Promise<T>): Promise<T> {
    return this.guard ? this.guard.require(operation) : operation(this.store);
  }
}

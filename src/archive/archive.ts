import type { Caches } from "../caches.js";
import type { Settings } from "../config/settings.js";
import { storedContent } from "../dialects/index.js";
import type { Checkpoint } from "../history/checkpoint.js";
import type { Conversation, Prefix, TurnRecord } from "../history/conversation.js";
import { FrameReader } from "../history/frames.js";
import { activeBranch, type SizedLink, type Transcript, type TranscriptMessage } from "../history/transcript.js";
import { paced } from "../pace.js";
import type { ConversationFilter, Totals } from "../store/conversations.js";
import type { Trouble } from "../store/failure.js";
import type { StoreGuard } from "../store/guard.js";
import type { KeyInfo } from "../store/keys.js";
import { MemoryFiles } from "../store/memory-files.js";
import type { Tables } from "../store/schema.js";
import { Store } from "../store/store.js";
import { Eraser } from "./eraser.js";
import { checkpointNamed, exportOf, type Selection } from "./exports.js";
import { Finder } from "./finder.js";
import { storeBranchAt, storeImported } from "./import.js";
import type { ImportedConversation } from "./import-file.js";
import { onActiveBranch } from "./traced.js";

const iso = (time: number) => new Date(time).toISOString();

/** A conversation as the API and the CLI show it. */
export function describeConversation(conversation: Conversation) {
  const { id, tenant, model, head, generation, received, sent, window, branchedFrom, restartedAs } = conversation;
  const sizes = { messages: head.length, compactions: generation, tokensReceived: received, tokensSent: sent, window };
  const times = { createdAt: iso(conversation.createdAt), updatedAt: iso(conversation.updatedAt) };
  return { id, tenant, model, ...sizes, branchedFrom, restartedAs, ...times };
}

function describeCheckpoint(checkpoint: Checkpoint) {
  const { id, kind, trigger, cut, tokens, summary, notes, text, successor } = checkpoint;
  const sizes = { messages: cut, tokens, tokensBefore: Math.round(checkpoint.tokensBefore) };
  return { id, kind, trigger, ...sizes, summary, notes, text, successor, createdAt: iso(checkpoint.createdAt) };
}

/** What is stored, for people. The API, the dashboard and the CLI reach the store only through it. */
export class Archive {
  readonly eraser: Eraser;
  readonly finder: Finder;

  constructor(
    private readonly store: Store,
    files: MemoryFiles,
    /** A server's. Without one, the store's own errors reach the caller. */
    private readonly guard?: StoreGuard,
    caches?: Caches,
    private readonly frames = new FrameReader(),
  ) {
    this.eraser = new Eraser((operation) => this.#run(operation), files, caches);
    this.finder = new Finder((operation) => this.#run(operation));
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

  list(filter: ConversationFilter): Promise<Conversation[]> {
    return this.#run(({ conversations }) => conversations.list(filter));
  }

  byKey(key: string): Promise<Conversation | undefined> {
    return this.#run(({ conversations }) => conversations.byKey(key));
  }

  async describe(conversation: Conversation) {
    const made = await this.#run(({ checkpoints }) => checkpoints.of(conversation));
    return { ...describeConversation(conversation), checkpoints: made.map(describeCheckpoint) };
  }

  turns(conversation: Conversation): Promise<TurnRecord[]> {
    return this.#run(({ conversations }) => conversations.turns(conversation));
  }

  totals(of: readonly Conversation[]): Promise<Map<string, Totals>> {
    return this.#run(({ conversations }) => conversations.totals(of));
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
    await paced(
      await this.#run(({ transcripts }) => transcripts.messages(conversation, hashes)),
      ({ dialect, body, ...entry }) => {
        const content = storedContent({ dialect, body });
        if (content && dialect !== null && body !== null) messages.push({ ...content, ...entry, dialect, body });
      },
    );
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

  import(imported: ImportedConversation, tenant: string, id: string): Promise<Conversation> {
    return this.#run((store) => storeImported(store, imported, tenant, id));
  }

  async branch(source: Conversation, at: string, id: string): Promise<Conversation> {
    const transcript = await this.transcript(source);
    return this.#run((store) => storeBranchAt(store, transcript, checkpointNamed(transcript, at), id));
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

  #run<T>(operation: (store: Store) => Promise<T>): Promise<T> {
    return this.guard ? this.guard.require(operation) : operation(this.store);
  }
}

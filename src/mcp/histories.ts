import { setImmediate } from "node:timers/promises";
import type { Archive } from "../archive/archive.js";
import { traceOnto } from "../archive/traced.js";
import type { Caches, OwnedCache } from "../caches.js";
import { InputError } from "../errors.js";
import { MB } from "../heap.js";
import type { Conversation, Prefix } from "../history/conversation.js";
import type { FrameReader } from "../history/frames.js";
import { hasPrefix } from "../history/identity.js";
import type { CountedHistory } from "../history/message.js";
import type { SizedLink } from "../history/transcript.js";
import { footprintOfKnown, footprintOfShown } from "../request/footprint.js";
import type { Claim } from "../request/memory.js";

const CACHE_BYTES = 48 * MB;
const KEPT_MS = 10 * 60_000;
/** What is read from the store at once, so that other requests get their turn in between. */
const STEP = { messages: 400, bytes: MB / 2 };

const TOO_LARGE = "This conversation is too large for this server's heap to look things up in.";
const NO_TEXT = "Pleat has no text of these messages. They were erased, or came while its transcripts were off.";

/** Stored branches as a request's reader would see them. Each is kept for a while, and only its new part is read. */
export class StoredHistories {
  readonly #cache: OwnedCache<CountedHistory>;
  readonly #reading = new Map<string, Promise<unknown>>();

  constructor(
    private readonly archive: Archive,
    private readonly frames: FrameReader,
    caches: Caches,
  ) {
    const sizeCalculation = (history: CountedHistory) => footprintOfKnown(history).held;
    this.#cache = caches.create({ maxSize: CACHE_BYTES, sizeCalculation, ttl: KEPT_MS });
  }

  /** The messages that lead to `end`. `claim` grows by the memory that they take. */
  async upTo(conversation: Conversation, end: Prefix, claim: Claim): Promise<CountedHistory> {
    const { key } = conversation;
    // Models make several calls at once, and the later ones can use what the first has read.
    while (this.#reading.has(key)) await this.#reading.get(key);
    const reading = this.#read(conversation, end, claim).finally(() => this.#reading.delete(key));
    this.#reading.set(key, Promise.allSettled([reading]));
    return reading;
  }

  async #read(conversation: Conversation, end: Prefix, claim: Claim): Promise<CountedHistory> {
    const known = this.#cache.get(conversation.key) ?? [];
    const missing = await this.#linksAfter(known, conversation, end);
    const history = known.slice(0, end.length - missing.length);
    claim.grow({ held: footprintOfKnown(history).held }, TOO_LARGE);
    if (missing.length === 0) return history;
    const bytes = missing.reduce((sum, link) => sum + link.bytes, 0);
    claim.grow(footprintOfShown({ messages: missing.length, bytes }), TOO_LARGE);
    for (const hashes of stepsOf(missing)) {
      const messages = await this.archive.messages(conversation, hashes);
      if (messages.length < hashes.length) throw new InputError(NO_TEXT);
      await traceOnto(history, this.frames, messages, conversation.seed);
      await setImmediate();
    }
    this.#cache.set(conversation.key, history, conversation);
    return history;
  }

  /** Goes back from `end` until it meets the `known` history, or the start. */
  async #linksAfter(known: CountedHistory, conversation: Conversation, end: Prefix): Promise<SizedLink[]> {
    const missing: SizedLink[] = [];
    for (let { hash, length } = end; length > 0 && !hasPrefix(known, length, hash); ) {
      const links = await this.archive.linksBack(conversation, { hash, length }, STEP.messages);
      const fresh = links.filter((link) => known[link.position]?.hash !== link.hash);
      const oldest = fresh.at(-1);
      if (!oldest) throw new InputError(NO_TEXT);
      missing.push(...fresh);
      [hash, length] = [oldest.parent ?? "", oldest.position];
      await setImmediate();
    }
    return missing.reverse();
  }
}

function* stepsOf(links: readonly SizedLink[]): Generator<string[]> {
  let [hashes, bytes] = [[] as string[], 0];
  for (const link of links) {
    hashes.push(link.hash);
    bytes += link.bytes;
    if (hashes.length < STEP.messages && bytes < STEP.bytes && link !== links.at(-1)) continue;
    yield hashes;
    [hashes, bytes] = [[], 0];
  }
}

import { LRUCache } from "lru-cache";
import { scaled } from "../heap.js";
import { shortHash } from "../history/identity.js";
import { type Content, type CountedHistory, countedText, mediaTokens, messageOf, sizeOf } from "../history/message.js";
import { type Count, countOne, type EstimatedTokens } from "../history/tokens.js";
import { paced } from "../pace.js";

const keyOf = (fingerprint: string, content: Content) =>
  `${fingerprint}${content.reasoning?.length ?? 0} ${(content.unreadTokens ?? 0) + mediaTokens(content)}`;

/** Counts each text once, also for clients that rewrite their history, whose bytes never match. */
export class TokenCounts {
  // Bounded by size, since a `max` would allocate all of its slots at once.
  readonly #known = new LRUCache<string, EstimatedTokens>({ maxSize: scaled(50_000), sizeCalculation: () => 1 });

  constructor(private readonly count: Count) {}

  async ofText(text: string): Promise<EstimatedTokens> {
    if (text === "") return 0;
    const key = shortHash(text);
    const tokens = this.#known.get(key) ?? (await countOne(this.count, text));
    this.#known.set(key, tokens);
    return tokens;
  }

  known(fingerprint: string, content: Content): EstimatedTokens | undefined {
    return this.#known.get(keyOf(fingerprint, content));
  }

  /** A copy of the history in which the messages at these places have been counted. */
  async counted(history: CountedHistory, places: readonly number[]): Promise<CountedHistory> {
    const messages = places.flatMap((at) => history[at] ?? []);
    const counts = await this.count(messages.map(countedText));
    const counted = [...history];
    await paced(messages.entries(), ([n, message]) => {
      const tokens = sizeOf(message, counts[n] ?? 0);
      counted[places[n] ?? 0] = messageOf(message, message, tokens);
      this.#known.set(keyOf(message.fingerprint, message), tokens);
    });
    return counted;
  }
}

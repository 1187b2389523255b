import { LRUCache } from "lru-cache";
import { shortHash } from "../history/identity.js";
import { countedText, type Message, sizeOf } from "../history/message.js";
import { type Count, countOne } from "../tokens/counter.js";

const keyOf = ({ fingerprint, reasoning, unreadTokens }: Message) =>
  `${fingerprint}${reasoning?.length ?? 0} ${unreadTokens ?? 0}`;

/** Counts each text once, also for clients that rewrite their history, whose bytes never match. */
export class TokenCounts {
  readonly #known = new LRUCache<string, number>({ max: 50_000 });

  constructor(private readonly count: Count) {}

  async ofText(text: string): Promise<number> {
    if (text === "") return 0;
    const key = shortHash(text);
    const tokens = this.#known.get(key) ?? (await countOne(this.count, text));
    this.#known.set(key, tokens);
    return tokens;
  }

  /** Sets each message's tokens: to its count if known, else to its bytes, which no count exceeds. Gives the latter. */
  bound(messages: readonly Message[]): Message[] {
    return messages.filter((message) => {
      const known = this.#known.get(keyOf(message));
      message.tokens = known ?? sizeOf(message, Buffer.byteLength(countedText(message)));
      return known === undefined;
    });
  }

  async measure(messages: readonly Message[]): Promise<void> {
    const counts = await this.count(messages.map(countedText));
    messages.forEach((message, index) => {
      message.tokens = sizeOf(message, counts[index] ?? 0);
      this.#known.set(keyOf(message), message.tokens);
    });
  }
}

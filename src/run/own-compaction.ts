import { LRUCache } from "lru-cache";
import { shortHash } from "../history/identity.js";
import type { Content, History } from "../history/message.js";
import { hasReply } from "../history/origins.js";
import { providerCompacts } from "../request/provider-compaction.js";
import type { Turn } from "../request/turn.js";

/** Pleat's own text has the origin of a summary too. */
const PLEATS = /^\s*<(?:conversation-record|recalled)\b/;
/** A shorter line may be a heading that any summary has. */
const TELLING_LINE = 30;

const linesOf = (text: string) =>
  text.split("\n").flatMap((line) => (line.trim().length < TELLING_LINE ? [] : shortHash(line.trim())));

/** The summaries that an app or its provider has put into a history. */
function summariesIn(history: History): string[] {
  return history.flatMap(({ role, text, spans = [], pin, fingerprint }) => {
    if (pin === "compaction" || pin === "replacement") return [fingerprint];
    const framed = role === "user" ? spans.filter(({ origin }) => origin === "assistant") : [];
    return framed.map(({ from, to }) => text.slice(from, to)).filter((summary) => !PLEATS.test(summary));
  });
}

/** Notices that an app has compacted its history during this run. A summary that a resumed chat began with is none. */
export class OwnCompaction {
  seen = false;
  readonly #known = new LRUCache<string, true>({ max: 50_000 });

  turn(turn: Turn): void {
    if (this.seen) return;
    const knew = (key: string) => this.#known.has(key);
    const summaries = summariesIn(turn.request.history).filter((summary) => !knew(shortHash(summary)));
    // Without an id from the app, the shortened history is a new conversation. Its summary was a reply, though.
    const isNew = (summary: string) => knew(turn.conversation.key) || linesOf(summary).some(knew);
    this.seen = providerCompacts(turn) || summaries.some(isNew);
    // A request for a title may come before a resumed chat's first turn.
    const underWay = hasReply(turn.request.history);
    this.#remember([...summaries.map(shortHash), ...(underWay ? [turn.conversation.key] : [])]);
  }

  reply(messages: readonly Content[]): void {
    if (!this.seen) this.#remember(messages.flatMap(({ text }) => linesOf(text)));
  }

  #remember(keys: readonly string[]): void {
    for (const key of keys) this.#known.set(key, true);
  }
}

import { type Caches, type OwnedCache, type Owner, tenantKey } from "../../caches.js";
import type { History } from "../../history/message.js";
import { isFromApp } from "../../history/origins.js";
import type { CompactionRequest } from "../request.js";

interface PastFold {
  /** The core where the fold ended. */
  core: string;
  /** The mark of the newest messages of the request that asked for it. */
  tip: string;
  /** How many times in a row this stretch has come back under another prefix. */
  strikes: number;
}

type Assessment = { wasteful: boolean; fold?: (PastFold & { key: string }) | undefined };

/** How far back a request may hold the end of the one before it. */
const LOOK_BACK = 64;

/** Names each user or assistant message by its fingerprint and the two before, which outlast a change to the prefix. */
function marksOf(history: History): { index: number; mark: string }[] {
  const spoken = history.flatMap((message, index) =>
    message.role === "tool" || isFromApp(message) ? [] : [{ index, fingerprint: message.fingerprint }],
  );
  return spoken.map(({ index, fingerprint }, at) => ({
    index,
    mark: `${spoken[at - 2]?.fingerprint}${spoken[at - 1]?.fingerprint}${fingerprint}`,
  }));
}

/**
 * Spots a client that breaks its prefix turn after turn, by sliding its own window or rewriting old results.
 * No summary made for it can be used again, so paying for more of them is waste.
 */
export class RunawayGuard {
  readonly #folds: OwnedCache<PastFold>;

  constructor(caches: Caches) {
    this.#folds = caches.create<PastFold>({ max: 20_000, ttl: 3_600_000 });
  }

  /** How the request compares with the folds before it. One break is an edit, and is allowed. */
  assess({ conversation, history, base, cut, trigger }: CompactionRequest): Assessment {
    if (trigger === "manual" || trigger === "upgrade") return { wasteful: false };
    const marks = marksOf(history);
    const keyOf = (mark: string) => tenantKey(conversation.tenant, mark);
    // The newest message is left out, since clients add to it for one turn only.
    const settled = marks.slice(0, -1);
    const passed = new Set(settled.slice(-LOOK_BACK, -1).map(({ mark }) => mark));
    let strikes = 0;
    for (const { index, mark } of marks) {
      const earlier = index >= (base?.cut ?? 0) ? this.#folds.get(keyOf(mark)) : undefined;
      if (earlier && earlier.core !== history[index]?.core && passed.has(earlier.tip))
        strikes = Math.max(strikes, earlier.strikes + 1);
    }
    const end = marks.findLast(({ index }) => index < cut);
    const own = end && this.#folds.get(keyOf(end.mark));
    const core = history[end?.index ?? 0]?.core ?? "";
    if (own?.core === core) strikes = Math.max(strikes, own.strikes);
    const fold = end && { key: keyOf(end.mark), core, tip: settled.at(-1)?.mark ?? "", strikes };
    return { wasteful: strikes >= 2, fold };
  }

  remember(fold: Assessment["fold"], owner: Owner): void {
    if (fold) this.#folds.set(fold.key, fold, owner);
  }
}

import type { Conversation } from "../history/conversation.js";
import type { StoreGuard } from "../store/guard.js";
import type { Store } from "../store/store.js";
import type { Archive } from "./archive.js";
import { Indexer } from "./search/indexer.js";

const ROUND_MS = 1000;
/** How much of a round may go to the search index. */
const INDEXING_MS = 250;
const RETENTION_ROUNDS = 60;
const MOST_PER_ROUND = 200;
/** Allows for a replica's clock, and for a deletion that took a while to commit. */
const OVERLAP_MS = 60_000;

/**
 * Carries out retention, follows the erasures of other processes, finishes those that a reader held up, and keeps the
 * search index up to date. Gives its stop.
 */
export function startJanitor(
  archive: Archive,
  guard: StoreGuard,
  retentionMs: number | undefined,
): () => Promise<void> {
  let seen = new Set<string>();
  // From the beginning, since memory files may have been erased elsewhere while this replica was down.
  let since = 0;
  let rounds = 0;
  let running: Promise<unknown> | undefined;
  let stopped = false;
  const indexer = new Indexer();

  const index = () => {
    const until = performance.now() + INDEXING_MS;
    return guard.require((store) => indexer.work(store, () => !stopped && performance.now() < until));
  };

  const round = () =>
    guard.require(async (store) => {
      const now = Date.now();
      const recent = await store.erasures.since(since);
      for (const erasure of recent) if (!seen.has(erasure.id)) await archive.eraser.follow(erasure);
      [seen, since] = [new Set(recent.map(({ id }) => id)), now - OVERLAP_MS];
      await archive.eraser.purge();
      if (retentionMs === undefined || (rounds++ % RETENTION_ROUNDS !== 0 && retentionMs > RETENTION_ROUNDS * ROUND_MS))
        return;
      const expired = await store.conversations.list({ idleSince: now - retentionMs, limit: MOST_PER_ROUND });
      for (const conversation of expired)
        await archive.eraser.erase(conversation, await livingSuccessor(store, conversation));
      if (expired.length === MOST_PER_ROUND) rounds = 0;
    });

  const timer = setInterval(() => {
    // The guard has reported a failure, and the next round tries again.
    running ??= round()
      .then(index)
      .catch(() => {})
      .finally(() => {
        running = undefined;
      });
  }, ROUND_MS).unref();
  return async () => {
    stopped = true;
    clearInterval(timer);
    await running;
  };
}

/** An expired id that `/new` left behind goes on leading to its living successor. */
async function livingSuccessor(store: Store, { tenant, restartedAs }: Conversation): Promise<string | undefined> {
  const successor = restartedAs === null ? undefined : await store.conversations.get(tenant, restartedAs);
  return successor?.head.length ? successor.id : undefined;
}

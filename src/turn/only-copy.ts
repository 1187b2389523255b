import { ApiError } from "../errors.js";
import { troubleIn } from "../store/failure.js";
import type { StoreGuard } from "../store/guard.js";
import type { Recording } from "../store/recorder.js";
import type { Store } from "../store/store.js";

const OVERTAKEN = "Another turn was added to this conversation meanwhile, so this one was not. Send it again.";

/** Writes a turn of stored history, of which the client keeps no copy. Where this fails, the turn is not appended. */
export async function storeOnlyCopy(guard: StoreGuard, recording: Recording, signal: AbortSignal) {
  const [before, written] = [recording.conversation, recording.changes.head];
  let mayHaveCommitted = false;

  async function write({ conversations, recorder, shared }: Store) {
    if (written) {
      const head = (await conversations.byKey(before.key))?.head.hash ?? before.head.hash;
      if (head === written.hash && head !== before.head.hash) return undefined;
      // An outage lets the lease lapse.
      if (head !== before.head.hash) throw new ApiError(409, "conversation_changed", OVERTAKEN);
    }
    return recorder.record(recording).catch((error: unknown) => {
      mayHaveCommitted ||= shared && troubleIn(error) === "down";
      throw error;
    });
  }

  try {
    const value = await guard.insist(write, signal);
    if (!signal.aborted) return { value };
    // Its client has left without seeing it finish.
    mayHaveCommitted = true;
    throw signal.reason;
  } catch (error) {
    const failedAt = Date.now();
    if (written && mayHaveCommitted)
      guard.defer(before.key, ({ retractions }) => retractions.retract(before, written, failedAt));
    throw error;
  }
}

import type { Conversation } from "../history/conversation.js";
import type { Session } from "./api.js";

export function sessionOf({ key, tenant, id }: Conversation): Session {
  return { sessionId: key, sessionKey: `${tenant}:${id}` };
}

/** Calls into a plugin, and gives up on it after `ms` or at `stop`, whether or not it heeds its signal. */
export async function bounded<T>(
  ms: number,
  call: (signal: AbortSignal) => T | Promise<T>,
  stop?: AbortSignal,
): Promise<T> {
  const over = new AbortController();
  const abort = () => over.abort();
  const timer = setTimeout(() => over.abort(new DOMException("the plugin took too long", "TimeoutError")), ms);
  const givenUp = new Promise<never>((_, reject) =>
    over.signal.addEventListener("abort", () => reject(over.signal.reason)),
  );
  stop?.addEventListener("abort", abort);
  try {
    return await Promise.race([call(over.signal), givenUp]);
  } finally {
    clearTimeout(timer);
    stop?.removeEventListener("abort", abort);
  }
}

import { once } from "node:events";
import type { Conversation } from "../history/conversation.js";
import type { Session } from "./api.js";

export function sessionOf({ key, tenant, id }: Conversation): Session {
  return { sessionId: key, sessionKey: `${tenant}:${id}` };
}

/** Calls into a plugin, and gives up on it after `ms` or at `stop`, whether or not it heeds its signal. */
export async function bounded<T>(ms: number, call: (signal: AbortSignal) => T | Promise<T>, ...stop: AbortSignal[]) {
  // Not `AbortSignal.timeout`, which would also abort a call that has long since succeeded.
  const late = new AbortController();
  const timer = setTimeout(() => late.abort(new DOMException("the plugin took too long", "TimeoutError")), ms);
  const signal = AbortSignal.any([late.signal, ...stop]);
  const over = new AbortController();
  try {
    const givenUp = once(signal, "abort", over).then(() => Promise.reject(signal.reason));
    return await Promise.race([givenUp, (async () => call(signal))()]);
  } finally {
    clearTimeout(timer);
    over.abort();
  }
}

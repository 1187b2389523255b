// What a plugin gets for `openclaw/plugin-sdk/core`, and for `pleat`.
import { AsyncLocalStorage } from "node:async_hooks";
import type { CompactParams, CompactResult, PluginEntry } from "./api.js";

type Delegate = (params: Partial<CompactParams>) => Promise<CompactResult>;

/** Holds the turn that an engine is working on, which its parameters do not carry. */
export const runtime = new AsyncLocalStorage<Delegate | undefined>();

/** Runs the built-in compaction on the conversation that the calling engine was asked about. */
export async function delegateCompactionToRuntime(params: Partial<CompactParams> = {}): Promise<CompactResult> {
  const delegate = runtime.getStore();
  if (!delegate) return { ok: false, compacted: false, reason: "called outside a context engine's method" };
  // A job and its timers would inherit the turn, and keep it alive.
  return runtime.run(undefined, delegate, params);
}

export function definePluginEntry<Entry extends PluginEntry>(entry: Entry): Entry {
  return entry;
}

// Which call a tool's result answers.
import type { Content, ToolCall } from "./message.js";

/** `late`: the call has had a result that left it running. */
type Pair = { call: ToolCall; index: number; late?: true };

/** Follows a history message by message. */
class Pairing {
  /** By id, the calls of the newest message that has one. Ids repeat in real histories, and may be a tool's name. */
  readonly #byId = new Map<string, { pairs: Pair[]; next: number }>();
  #newest = { pairs: [] as Pair[], next: 0 };
  #lastReply = -1;
  /** Whether each call that has a result is still running. */
  readonly #answered = new Map<Pair, boolean>();

  /** Gives a result's call: the first that has its id and is still open. With no id, the first that is open. */
  add({ role, calls, callId = "", running = false }: Content, index: number): Pair | undefined {
    if (calls.length > 0) this.#open(calls.map((call) => ({ call, index })));
    if (role === "assistant") this.#lastReply = index;
    if (role !== "tool") return undefined;
    const named = this.#byId.get(callId);
    const among = named ?? (callId === "" ? this.#newest : undefined);
    if (!among) return undefined;
    let pair = among.pairs[among.next];
    while (pair && this.#answered.has(pair)) pair = among.pairs[++among.next];
    pair ??= named?.pairs.at(-1);
    // With no id of its own to go by, only the nearest reply can have made the call.
    if (!pair || ((!named || pair.call.id === pair.call.name) && pair.index < this.#lastReply)) return undefined;
    const late = this.#answered.get(pair);
    this.#answered.set(pair, running);
    return late ? { ...pair, late } : pair;
  }

  #open(pairs: Pair[]): void {
    this.#newest = { pairs, next: 0 };
    for (const pair of pairs) {
      const known = this.#byId.get(pair.call.id);
      if (known?.pairs[0]?.index === pair.index) known.pairs.push(pair);
      else this.#byId.set(pair.call.id, { pairs: [pair], next: 0 });
    }
  }
}

/** For each tool result, its call and the index of the message that made it. */
export function pairResults(history: readonly Content[]): Map<number, Pair> {
  const [pairing, pairs] = [new Pairing(), new Map<number, Pair>()];
  history.forEach((message, index) => {
    const pair = pairing.add(message, index);
    if (pair) pairs.set(index, pair);
  });
  return pairs;
}

/** Gives ids to calls that have none of their own, and to their results, for a format that demands them. */
export function callNamer(): <T extends Content>(message: T) => T {
  const [pairing, ids] = [new Pairing(), new Map<ToolCall, string>()];
  let index = 0;
  return (message) => {
    const answered = pairing.add(message, index++)?.call;
    for (const call of message.calls) ids.set(call, `call_${ids.size + 1}`);
    const calls = message.calls.map((call) => ({ ...call, id: ids.get(call) ?? call.id }));
    return { ...message, calls, callId: answered ? ids.get(answered) : message.callId };
  };
}

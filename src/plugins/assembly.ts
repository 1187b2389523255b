// Carries a view to a context engine in OpenClaw's shape, and the engine's answer back.
import { chat } from "../dialects/chat/index.js";
import { pairResults } from "../history/groups.js";
import type { Content, Message } from "../history/message.js";
import { parseJson } from "../json/values.js";
import { type AgentMessage, chatItemOf, toAgentMessages } from "../openclaw/messages.js";
import { bytesOf, type ParsedRequest, textContent, type View } from "../request/request.js";

type Shown = Message | Content;

export function agentMessagesOf(request: ParsedRequest, messages: readonly Shown[]): AgentMessage[] {
  const [at, { model }] = [Date.now(), request.fields];
  const itemOf = (message: Shown) =>
    "hash" in message && message.media.length > 0 ? parseJson(bytesOf(request, message).toString()) : undefined;
  return toAgentMessages(messages, (message) => ({ at, model, item: itemOf(message) }));
}

const keyOf = (message: unknown) => JSON.stringify(chatItemOf(message));

/** One view on its way through an engine. */
export class Assembly {
  readonly messages: AgentMessage[];
  readonly #shown: readonly Shown[];
  /** Taken before the engine runs, since it may edit what it is given. */
  readonly #keys: string[];

  constructor(
    request: ParsedRequest,
    private readonly view: View,
  ) {
    const checkpoint = view.checkpoint === undefined ? [] : [textContent("user", view.checkpoint)];
    this.#shown = [...view.pinned, ...checkpoint, ...view.tail];
    this.messages = agentMessagesOf(request, this.#shown);
    this.#keys = this.messages.map(keyOf);
  }

  /** Messages that the engine left alone keep their bytes, and so their unknown fields. */
  viewOf(answer: readonly unknown[], systemAddition: string | undefined): View {
    const keys = answer.map(keyOf);
    if (keys.length === this.#keys.length && keys.every((key, at) => key === this.#keys[at]))
      return { ...this.view, systemAddition };

    // From the end, since of equal messages it is the newest that engines keep.
    const places = new Map<string, number[]>();
    for (const [at, key] of this.#keys.entries()) places.set(key, [...(places.get(key) ?? []), at]);
    const returned = keys
      .toReversed()
      .flatMap((key) => this.#shown[places.get(key)?.pop() ?? -1] ?? chat.content(parseJson(key ?? "")) ?? []);
    const [first, ...rest] = paired(returned.reverse());
    if (!first) throw new RangeError("no messages");
    // An engine's own summary is joined to a user message after it, as a checkpoint is.
    const opens = first.role === "user" && !("hash" in first) && rest.length > 0;
    return {
      pinned: [],
      checkpoint: opens ? first.text : undefined,
      tail: opens ? rest : [first, ...rest],
      systemAddition,
    };
  }
}

/** Without results whose call is gone, and calls whose result is, since providers refuse both. */
function paired(messages: readonly Shown[]): Shown[] {
  const pairs = pairResults(messages);
  const answered = new Set([...pairs.values()].map(({ call }) => call));
  return messages.flatMap((message, index) => {
    if (message.role === "tool") return pairs.has(index) ? [message] : [];
    const calls = message.calls.filter((call) => answered.has(call));
    if (calls.length === message.calls.length) return [message];
    return calls.length > 0 || message.text ? [{ ...textContent(message.role, message.text), calls }] : [];
  });
}

import { asList, asObject, asText, type JsonObject } from "../../json/values.js";

type StreamedCall = JsonObject & { function: { name: string; arguments: string } };

const REASONING_FIELDS = ["reasoning_content", "reasoning"];
const DETAIL_TEXTS = new Set(["text", "summary"]);

/** Puts a streamed message together, with all that a provider wants to be sent back. */
export class StreamedMessage {
  text = "";
  readonly #reasoning: Record<string, string> = {};
  readonly #details: JsonObject[] = [];
  readonly #calls: StreamedCall[] = [];
  readonly #callAt = new Map<unknown, StreamedCall>();

  add(delta: JsonObject): void {
    this.text += asText(delta.content);
    for (const field of REASONING_FIELDS) {
      // An empty one is kept too: some providers refuse a message that lacks the field.
      if (typeof delta[field] === "string") this.#reasoning[field] = (this.#reasoning[field] ?? "") + delta[field];
    }
    for (const detail of asList(delta.reasoning_details)) this.#addDetail(asObject(detail));
    for (const call of asList(delta.tool_calls)) this.#addCall(asObject(call));
  }

  whole(): JsonObject {
    const calls = this.#calls.length > 0;
    return {
      role: "assistant",
      content: this.text === "" && calls ? null : this.text,
      ...this.#reasoning,
      ...(this.#details.length > 0 && { reasoning_details: this.#details }),
      ...(calls && { tool_calls: this.#calls }),
    };
  }

  /** Readable reasoning comes in pieces, closed by its signature. Encrypted reasoning comes whole. */
  #addDetail(detail: JsonObject): void {
    const last = this.#details.at(-1);
    if (!last || last.signature || "data" in detail || last.type !== detail.type || last.index !== detail.index) {
      this.#details.push({ ...detail });
      return;
    }
    for (const [field, value] of Object.entries(detail))
      if (value) last[field] = DETAIL_TEXTS.has(field) ? asText(last[field]) + asText(value) : value;
  }

  #addCall({ index, function: given, ...rest }: JsonObject): void {
    const part = asObject(given);
    let call = this.#callAt.get(index);
    // Some servers send each call whole, with no index or with the same one.
    if (!call || (part.name && rest.id && call.id && rest.id !== call.id)) {
      call = { id: "", type: "function", function: { name: "", arguments: "" } };
      this.#calls.push(call);
      this.#callAt.set(index, call);
    }
    for (const [field, value] of Object.entries(rest)) if (value) call[field] = value;
    call.function.name ||= asText(part.name);
    call.function.arguments += asText(part.arguments);
  }
}

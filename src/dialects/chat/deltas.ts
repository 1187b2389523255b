import { asList, asObject, asText, type JsonObject } from "../../json/values.js";
import { readParts, thoughtIn } from "../parts.js";

type StreamedCall = JsonObject & { function: { name: string; arguments: string } };

const OTHER_TEXTS = ["reasoning_content", "reasoning", "refusal"];
const DETAIL_TEXTS = new Set(["text", "summary", "thinking"]);

/** Puts a streamed message together, with all that a provider wants to be sent back. */
export class StreamedMessage {
  text = "";
  readonly #otherTexts: Record<string, string> = {};
  readonly #images: unknown[] = [];
  readonly #details: JsonObject[] = [];
  readonly #blocks: JsonObject[] = [];
  /** What came as thinking parts of the content. */
  #thought = "";
  readonly #calls: StreamedCall[] = [];
  readonly #callAt = new Map<unknown, StreamedCall>();

  add(delta: JsonObject): void {
    if (Array.isArray(delta.content)) {
      const { text, thinking } = readParts(delta.content);
      this.text += text;
      this.#thought += thinking.map(thoughtIn).join("");
    } else this.text += asText(delta.content);
    for (const field of OTHER_TEXTS) {
      // An empty one is kept too: some providers refuse a message that lacks the field.
      if (typeof delta[field] === "string") this.#otherTexts[field] = (this.#otherTexts[field] ?? "") + delta[field];
    }
    for (const detail of asList(delta.reasoning_details)) addPiece(this.#details, asObject(detail));
    for (const block of asList(delta.thinking_blocks)) addPiece(this.#blocks, asObject(block));
    for (const image of asList(delta.images)) this.#images.push(image);
    for (const call of asList(delta.tool_calls)) this.#addCall(asObject(call));
  }

  whole(): JsonObject {
    const calls = this.#calls.length > 0;
    const thinking = { type: "thinking", thinking: [{ type: "text", text: this.#thought }] };
    const parts = this.#thought && [thinking, ...(this.text ? [{ type: "text", text: this.text }] : [])];
    return {
      role: "assistant",
      content: parts || (this.text === "" && calls ? null : this.text),
      ...this.#otherTexts,
      ...(this.#images.length > 0 && { images: this.#images }),
      ...(this.#details.length > 0 && { reasoning_details: this.#details }),
      ...(this.#blocks.length > 0 && { thinking_blocks: this.#blocks }),
      ...(calls && { tool_calls: this.#calls }),
    };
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

/** Readable reasoning comes in pieces, closed by its signature. Encrypted reasoning comes whole. */
function addPiece(blocks: JsonObject[], piece: JsonObject): void {
  const last = blocks.at(-1);
  if (!last || last.signature || "data" in piece || last.type !== piece.type || last.index !== piece.index) {
    blocks.push({ ...piece });
    return;
  }
  for (const [field, value] of Object.entries(piece)) {
    // Some gateways repeat the whole text beside the signature.
    const grows = DETAIL_TEXTS.has(field) && !(piece.signature && value === last[field]);
    if (value) last[field] = grows ? asText(last[field]) + asText(value) : value;
  }
}

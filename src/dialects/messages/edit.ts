// Changes to an item of one message. Blocks keep their order, and those that Pleat does not read keep their bytes.
import type { Content } from "../../history/message.js";
import { encode, joinList, listBytes, memberBytes, parseBytes, withMembers } from "../../json/bytes.js";
import { asObject, asText, type JsonObject } from "../../json/values.js";
import { argumentsValue, withArguments } from "../arguments.js";
import { cacheMarkOn, isSignedThinking, prependText } from "../parts.js";
import { blocksOf, citingElsewhere, typeOf } from "./blocks.js";

const read = (block: Buffer) => asObject(parseBytes(block));
const validId = (id = "") => id.replace(/[^\w-]/g, "_");

export function items({ role, text, calls, media, callId, cacheMark }: Content): unknown[] {
  const result = { type: "tool_result", tool_use_id: validId(callId), content: text, ...cacheMark };
  if (role === "tool") return [{ role: "user", content: [result] }];
  if (calls.length === 0) return [{ role, content: text || media.map(({ kind }) => `[${kind} not shown]`).join("\n") }];
  const uses = calls.map(({ id, name, arguments: given }) => ({
    type: "tool_use",
    id: validId(id),
    name,
    input: argumentsValue(given),
  }));
  return [{ role, content: [...(text.trim() ? [{ type: "text", text }] : []), ...uses] }];
}

export function edit(item: Buffer, edited: Content): Buffer {
  const [first] = listBytes(item, "content") ?? [];
  if (!first || typeOf(first) !== "tool_result") return withContent(item, edited);
  return withMembers(item, { content: joinList([withContent(first, edited)]) });
}

/** `holder` is a message or a result. The mark of a block that goes moves to the text, unless another is left. */
function withContent(holder: Buffer, edited: Content): Buffer {
  const blocks = listBytes(holder, "content");
  if (!blocks) return withMembers(holder, { content: edited.text });
  const calls = edited.calls.values();
  const changed = withText(blocks, edited.text).map((block) => {
    const type = block && typeOf(block);
    if (!block || type === "text" || type === "redacted_thinking") return block;
    if (type === "tool_use") return withArguments(block, "input", calls.next().value?.arguments);
    if (type === "thinking") return withThought(block, edited.reasoning ?? "");
    return edited.media.length > 0 ? block : undefined;
  });
  const kept = changed.filter((block) => block !== undefined);
  const markOn = (block: Buffer) => (memberBytes(block, "cache_control") ? cacheMarkOn(read(block)) : undefined);
  const lost = !kept.some(markOn) && blocks.map(markOn).findLast(Boolean);
  const at = kept.findLastIndex((block) => typeOf(block) === "text");
  const marked = kept.map((block, n) => (lost && n === at ? withMembers(block, lost) : block));
  return withMembers(holder, { content: joinList(marked) });
}

/** Text blocks at the end that `text` still ends with stay as they are, citations and all. The first takes the rest. */
function withText(blocks: readonly Buffer[], text: string): (Buffer | undefined)[] {
  const first = blocks.findIndex((block) => typeOf(block) === "text");
  if (first < 0) return text.trim() ? [...blocks, encode({ type: "text", text })] : [...blocks];
  let [rest, same] = [text, true];
  const backwards = blocks.toReversed().map((block, fromEnd) => {
    if (typeOf(block) !== "text") return block;
    const own = asText(read(block).text);
    if (fromEnd === blocks.length - 1 - first)
      return own === rest ? block : rest.trim() ? withMembers(block, { text: rest }) : undefined;
    same &&= rest.endsWith(own);
    if (same) rest = rest.slice(0, rest.length - own.length);
    return same ? block : undefined;
  });
  return backwards.reverse();
}

function withThought(block: Buffer, thought: string): Buffer {
  const own = read(block);
  const stays = isSignedThinking(own) || asText(own.thinking).length <= thought.length;
  return stays ? block : withMembers(block, { thinking: thought });
}

/** Always as a block of its own. A client may send one message now as blocks and now as a string, and both must give one prompt. */
export function prepend(item: Buffer, text: string, cacheMark?: JsonObject): Buffer {
  return prependText(withMembers(item, { content: joinList(blocksOf(item)) }), text, "text", cacheMark);
}

/** A reply that was all thinking keeps its place, since a system message before it must be followed by one. */
export function unbind(item: Buffer): Buffer {
  const blocks = blocksOf(item).map((bytes) => ({ bytes, block: read(bytes) }));
  const citing = citingElsewhere(blocks.map(({ block }) => block));
  const kept = blocks.flatMap(({ bytes, block }) =>
    isSignedThinking(block) ? [] : citing.has(block) ? withMembers(bytes, { citations: undefined }) : bytes,
  );
  return withMembers(item, { content: kept.length > 0 ? joinList(kept) : "…" });
}

/** `holder` is a message, or a block that may hold others. */
export function unmarked(holder: Buffer): Buffer {
  if (!holder.includes("cache_control")) return holder;
  const inner = listBytes(holder, "content");
  return withMembers(holder, { cache_control: undefined, ...(inner && { content: joinList(inner.map(unmarked)) }) });
}

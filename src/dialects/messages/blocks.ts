// What the content blocks of one item say, and how an item is cut into messages.
import { shortHash } from "../../history/identity.js";
import type { Content, Media, ToolCall } from "../../history/message.js";
import { encode, joinList, listBytes, memberBytes, parseBytes, withMembers } from "../../json/bytes.js";
import { asList, asObject, asText, isObject, type JsonObject } from "../../json/values.js";
import { argumentsText } from "../arguments.js";
import { cacheMarkOn, isSignedThinking, oddContent, readParts, thoughtIn } from "../parts.js";

const ROLES = ["user", "assistant", "system"] as const;
const LARGEST_SHELL = 128;
/** Each of these is a message of its own. */
const STANDS_ALONE = new Set(["tool_result", "compaction"]);
const SPOKEN = new Set(["text", "thinking", "redacted_thinking", "image", "document"]);
/** Encrypted text is base64, and takes more characters for a token than plain text. */
const CHARS_PER_TOKEN = 4.5;

function textOf(holder: Buffer, key: string): string {
  const member = memberBytes(holder, key);
  return member ? asText(parseBytes(member)) : "";
}

/** Without parsing the rest of the block, which may be large. */
export const typeOf = (block: Buffer) => textOf(block, "type");
const isPlain = (block: unknown) => !isObject(block) || SPOKEN.has(asText(block.type));
const standsAlone = (block: Buffer | undefined) => block !== undefined && STANDS_ALONE.has(typeOf(block));

export function split(item: Buffer): Buffer[] {
  const runs: Buffer[][] = [];
  let parted = true;
  for (const block of listBytes(item, "content") ?? []) {
    const alone = standsAlone(block);
    if (parted || alone) runs.push([]);
    runs.at(-1)?.push(block);
    parted = alone;
  }
  if (runs.length < 2) return [item];
  const shell = withMembers(item, { content: [] });
  // A large member in each of many pieces would multiply the request's size.
  const later =
    shell.length > LARGEST_SHELL ? encode({ role: ROLES.find((role) => role === textOf(item, "role")) }) : shell;
  return runs.map((run, at) => withMembers(at === 0 ? shell : later, { content: joinList(run) }));
}

/** An item's blocks, with a string as one of text. */
export function blocksOf(item: Buffer, key = "content"): Buffer[] {
  const text = memberBytes(item, key);
  if (text?.toString("latin1", 0, 1) !== '"') return listBytes(item, key) ?? [];
  return text.length > '""'.length ? [withMembers(encode({ type: "text" }), { text })] : [];
}

/** Packs only what `split` would part again, so that a history keeps its identity. */
export function join(items: Buffer[]): Buffer[] {
  const runs: { item: Buffer; role: string | undefined; blocks: Buffer[][] }[] = [];
  for (const item of items) {
    const [run, role, blocks] = [runs.at(-1), memberBytes(item, "role")?.toString(), blocksOf(item)];
    const touching = run && run.role === role ? [run.blocks.at(-1)?.at(-1), blocks[0]] : [];
    if (touching.every(Boolean) && touching.some(standsAlone)) run?.blocks.push(blocks);
    else runs.push({ item, role, blocks: [blocks] });
  }
  return runs.map(({ item, blocks }) =>
    blocks.length > 1 ? withMembers(item, { content: joinList(blocks.flat()) }) : item,
  );
}

export function content(item: unknown, bytes?: Buffer): Content | undefined {
  if (!isObject(item)) return undefined;
  const role = ROLES.find((known) => known === item.role);
  if (!role) return undefined;
  const blocks = asList(item.content).map(asObject);
  const [first = {}] = blocks;
  if (first.type === "tool_result") return resultOf(first);

  const parts = readParts(Array.isArray(item.content) ? item.content.filter(isPlain) : item.content);
  const others = blocks.filter((block) => block.type !== undefined && block.type !== "tool_use" && !isPlain(block));
  return {
    role,
    text: parts.text || oddContent(item.content),
    calls: callsIn(blocks, bytes),
    media: [...parts.media, ...others.map((block) => unreadBlock(block, role !== "user"))],
    seams: parts.seams,
    cacheMark: blocks.map(cacheMarkOn).findLast(Boolean),
    reasoning: parts.thinking.map(thoughtIn).join(""),
    bound: parts.thinking.some(isSignedThinking) || citingElsewhere(blocks).size > 0,
    continues: role === "assistant" && goesOn(blocks),
    // With no content, the provider's compaction has failed and replaces nothing.
    pin: first.type === "compaction" && (first.content || first.encrypted_content) ? "replacement" : undefined,
    sets: role === "system" ? settingsIn(item, blocks) : undefined,
  };
}

function resultOf(block: JsonObject): Content {
  const parts = asList(block.content);
  const { text, media, cacheMark } = readParts(Array.isArray(block.content) ? parts.filter(isPlain) : block.content);
  return {
    role: "tool",
    text: text || oddContent(block.content),
    calls: [],
    media: [...media, ...parts.filter((part) => !isPlain(part)).map((part) => unreadBlock(asObject(part), false))],
    callId: asText(block.tool_use_id),
    running: block.status === "running",
    cacheMark: cacheMarkOn(block) ?? cacheMark,
  };
}

function callsIn(blocks: readonly JsonObject[], bytes: Buffer | undefined): ToolCall[] {
  let written: Buffer[] | undefined;
  return blocks.flatMap(({ type, id, name, input }, at) => {
    if (type !== "tool_use") return [];
    const text = argumentsText(input, () => {
      written ??= bytes && listBytes(bytes, "content");
      return written?.[at] && memberBytes(written[at], "input");
    });
    return [{ id: asText(id), name: asText(name), arguments: text }];
  });
}

/** Such as a server tool's call or result. Clients write these back in many ways, so an id stands for one where it can. */
function unreadBlock({ cache_control: _mark, ...block }: JsonObject, fixed: boolean): Media {
  const [type, json] = [asText(block.type), JSON.stringify(block)];
  const id = asText(block.id ?? block.tool_use_id) || (type === "compaction" && asText(block.content));
  return {
    kind: /^\w{1,60}$/.test(type) ? type.replaceAll("_", " ") : "attachment",
    fingerprint: shortHash(id ? `${type} ${id}` : json),
    tokens: Math.ceil(json.length / CHARS_PER_TOKEN),
    ...(fixed && { fixed }),
  };
}

/** The blocks that cite what other messages hold. They point into the prompt that they were made for, as thinking does. */
export function citingElsewhere(blocks: readonly JsonObject[]): Set<JsonObject> {
  const citing = blocks.filter(({ citations }) => asList(citations).length > 0);
  const results = citing.length > 0 ? blocks.flatMap(({ content }) => asList(content)) : [];
  const found = new Set(results.map((result) => asObject(result).url).filter(Boolean));
  return new Set(citing.filter(({ citations }) => asList(citations).some((one) => !found.has(asObject(one).url))));
}

/** Whether a block belongs to a server tool's call that an earlier message made. */
function goesOn(blocks: readonly JsonObject[]): boolean {
  const own = new Set(blocks.map(({ id }) => id));
  const callOf = (block: JsonObject) => block.tool_use_id ?? asObject(block.caller).tool_id;
  return blocks.some((block) => typeof callOf(block) === "string" && !own.has(callOf(block)));
}

/** What a system message puts into effect: options such as the effort, and tools that it adds or removes. */
function settingsIn(item: JsonObject, blocks: readonly JsonObject[]): string[] | undefined {
  const tools = blocks.flatMap(({ tool }) => {
    const { name, server_name: server, definition } = asObject(tool);
    const own = asObject(definition);
    return isObject(tool) ? `tool ${asText(server ?? own.mcp_server_name)} ${asText(name ?? own.name)}` : [];
  });
  const settings = [...Object.keys(asObject(item.output_config)), ...tools];
  return settings.length > 0 ? settings : undefined;
}

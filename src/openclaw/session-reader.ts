// Reads OpenClaw's session JSONL: a tree of entries, or in its first version a plain list.

import { isDeepStrictEqual } from "node:util";
import { inert, recordText } from "../context/markup.js";
import { chat } from "../dialects/chat/index.js";
import { dialectNamed, storedContent } from "../dialects/index.js";
import { InputError } from "../errors.js";
import type { Content } from "../history/message.js";
import type { StoredJson } from "../history/transcript.js";
import { asCount, asList, asObject, asText, type JsonObject, parseJson } from "../json/values.js";
import { chatItemOf, toAgentMessage } from "./messages.js";

export interface JsonLine {
  number: number;
  text: string;
  value: JsonObject;
}

export interface SessionLine extends JsonLine {
  parent: SessionLine | undefined;
  /** Its messages, as a model would get them. */
  items: StoredJson[];
  at: number | undefined;
  /** `own` is what Pleat's export says about it. */
  compaction?: { lastFolded: SessionLine | undefined; text: string; tokensBefore: number; own: unknown };
  /** The first line with a message on the way to this one. */
  root: SessionLine | undefined;
}

const NEWEST_VERSION = 3;
const timeOf = ({ timestamp }: JsonObject) => Date.parse(asText(timestamp)) || undefined;
const summaryOf = ({ summary, pleat }: JsonObject) => (pleat ? asText(summary) : recordText([inert(asText(summary))]));

function agentMessageOf(entry: JsonObject): unknown {
  if (entry.type === "custom_message") return { ...entry, role: "custom" };
  if (entry.type === "branch_summary") return { ...entry, role: "branchSummary" };
  return entry.type === "message" ? entry.message : undefined;
}

/** The exact item that Pleat's export keeps beside a message counts only while nobody has edited that message. */
function itemsOf(entry: JsonObject): StoredJson[] {
  const plain = chatItemOf(agentMessageOf(entry));
  const exact = {
    dialect: dialectNamed(asText(asObject(entry.pleat).dialect)).name,
    body: asText(asObject(entry.pleat).item),
  };
  const own = storedContent(exact);
  const content = own && dialectNamed(exact.dialect).callsByOrder ? withIdsOf(plain, own) : own;
  const again = content && chatItemOf(toAgentMessage(content, { at: 0, model: "", item: parseJson(exact.body) }));
  if (again && isDeepStrictEqual(again, plain)) return [exact];
  return plain ? [{ dialect: chat.name, body: JSON.stringify(plain) }] : [];
}

/** An export has made up the ids that such an item lacks. */
function withIdsOf(plain: JsonObject | undefined, content: Content): Content {
  const { calls = [], callId } = chat.content(plain) ?? {};
  return { ...content, callId, calls: content.calls.map((call, at) => ({ ...call, id: calls[at]?.id ?? "" })) };
}

function treeOf(lines: readonly JsonLine[]): SessionLine[] {
  const nodes: SessionLine[] = [];
  const byId = new Map<unknown, SessionLine>();
  for (const line of lines) {
    const { type, id, parentId, targetId, firstKeptEntryId, firstKeptEntryIndex, tokensBefore, pleat } = line.value;
    const refuse = (problem: string) => new InputError(`line ${line.number} ${problem}`);
    if (typeof type !== "string") throw refuse('has no "type", which every line of a session has');
    if (type === "session") throw refuse("starts a second session. Give each a file of its own");
    if (type === "message" && typeof asObject(line.value.message).role !== "string")
      throw refuse("has a message with no role");
    const parent = type === "leaf" ? byId.get(targetId) : parentId === undefined ? nodes.at(-1) : byId.get(parentId);
    if (parentId != null && type !== "leaf" && !parent)
      throw refuse('has a "parentId" that no earlier line has for its "id"');
    const node: SessionLine = {
      ...line,
      parent,
      items: itemsOf(line.value),
      at: timeOf(line.value),
      root: parent?.root,
    };
    if (node.items.length > 0) node.root ??= node;
    nodes.push(node);
    if (id !== undefined) byId.set(id, node);
    if (type !== "compaction") continue;
    // The index of the first version counts the header.
    const lastFolded = (byId.get(firstKeptEntryId) ?? nodes[Number(firstKeptEntryIndex) - 1] ?? node).parent;
    node.compaction = { lastFolded, text: summaryOf(line.value), tokensBefore: asCount(tokensBefore) ?? 0, own: pleat };
  }
  return nodes;
}

/** The session's header and lines. The last line ends the active branch. */
export function readSession(header: JsonObject, jsonLines: readonly JsonLine[]) {
  const version = Number(header.version);
  if (version > NEWEST_VERSION)
    throw new InputError(`it is a session of version ${version}, and Pleat reads up to ${NEWEST_VERSION}`);
  const lines = treeOf(jsonLines);

  // A successor lacks the messages that its summary replaces, so the summary becomes part of its first message.
  const openings = new Map<SessionLine, string>();
  for (const line of lines) {
    if (!line.compaction || line.compaction.lastFolded?.root) continue;
    const roots = line.root ? [line.root] : lines.filter((node) => node.root === node && node.number > line.number);
    for (const node of roots.length > 0 ? roots : [line]) openings.set(node, line.compaction.text);
  }
  for (const [line, opening] of openings) line.items = withOpening(line.items, opening);

  const own = asObject(header.pleat);
  const system = { dialect: asText(asObject(own.system).dialect), body: asText(asObject(own.system).body) };
  const models = lines.map(({ value }) => asText(asObject(value.message).model)).filter(Boolean);
  return {
    id: asText(own.conversation) || asText(header.id) || undefined,
    model: asText(own.model) || (models.at(-1) ?? ""),
    seed: asText(own.seed),
    createdAt: timeOf(header),
    systemMessages: asList(parseJson(system.body)).length > 0 ? system : undefined,
    lines,
  };
}

function withOpening(items: StoredJson[], opening: string): StoredJson[] {
  const [item] = items;
  if (item && storedContent(item)?.role === "user")
    return [{ ...item, body: dialectNamed(item.dialect).prepend(Buffer.from(item.body), opening).toString() }];
  return [{ dialect: chat.name, body: JSON.stringify({ role: "user", content: opening }) }, ...items];
}

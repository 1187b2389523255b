// Reads OpenClaw's session JSONL: a tree of entries, or in its first version a plain list.
import { isDeepStrictEqual } from "node:util";
import {
  type ImportedCompaction,
  type ImportedConversation,
  type ImportedEntry,
  type ImportedMessage,
  importedMessage,
} from "../archive/saved.js";
import { inert, recordText } from "../context/markup.js";
import { chat } from "../dialects/chat/index.js";
import { dialectNamed, storedContent } from "../dialects/index.js";
import { InputError } from "../errors.js";
import { asCount, asList, asObject, asText, type JsonObject, parseJson } from "../json/values.js";
import { chatItemOf, toAgentMessage } from "./messages.js";

export interface JsonLine {
  number: number;
  text: string;
  value: JsonObject;
}

interface Node extends JsonLine {
  parent: Node | undefined;
  /** The message as a model would get it. */
  item: { dialect: string; body: string } | undefined;
  /** The first message on the way to this entry, and the summary that stands in front of that one. */
  root: Node | undefined;
  opening?: string;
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
function itemOf(entry: JsonObject): Node["item"] {
  const plain = chatItemOf(agentMessageOf(entry));
  const exact = {
    dialect: dialectNamed(asText(asObject(entry.pleat).dialect)).name,
    body: asText(asObject(entry.pleat).item),
  };
  const content = storedContent(exact);
  const again = content && chatItemOf(toAgentMessage(content, { at: 0, model: "", item: parseJson(exact.body) }));
  if (again && isDeepStrictEqual(again, plain)) return exact;
  return plain && { dialect: chat.name, body: JSON.stringify(plain) };
}

function treeOf(lines: readonly JsonLine[]): {
  nodes: Node[];
  firstKept: Map<Node, Node | undefined>;
  leaf: Node | undefined;
} {
  const nodes: Node[] = [];
  const byId = new Map<unknown, Node>();
  const firstKept = new Map<Node, Node | undefined>();
  let leaf: Node | undefined;
  for (const line of lines) {
    const { type, id, parentId, targetId, firstKeptEntryId, firstKeptEntryIndex } = line.value;
    const refuse = (problem: string) => new InputError(`line ${line.number} ${problem}`);
    if (typeof type !== "string") throw refuse('has no "type", which every line of a session has');
    if (type === "session") throw refuse("starts a second session. Give each a file of its own");
    if (type === "message" && typeof asObject(line.value.message).role !== "string")
      throw refuse("has a message with no role");
    const parent = type === "leaf" ? byId.get(targetId) : parentId === undefined ? leaf : byId.get(parentId);
    if (parentId != null && type !== "leaf" && !parent)
      throw refuse('has a "parentId" that no earlier line has for its "id"');
    const node: Node = { ...line, parent, item: itemOf(line.value), root: parent?.root };
    if (node.item) node.root ??= node;
    nodes.push(node);
    if (id !== undefined) byId.set(id, node);
    // The index of the first version counts the header.
    if (type === "compaction")
      firstKept.set(node, byId.get(firstKeptEntryId) ?? nodes[Number(firstKeptEntryIndex) - 1] ?? node);
    leaf = node;
  }
  return { nodes, firstKept, leaf };
}

export function readSession(header: JsonObject, lines: readonly JsonLine[]): ImportedConversation {
  if (Number(header.version) > NEWEST_VERSION)
    throw new InputError(
      `it is a session of version ${Number(header.version)}, and Pleat reads up to ${NEWEST_VERSION}`,
    );
  const own = asObject(header.pleat);
  const seed = asText(own.seed);
  const { nodes, firstKept, leaf } = treeOf(lines);

  // A successor lacks the messages that its summary replaces, so the summary becomes part of its first message.
  for (const [compaction, kept] of firstKept) {
    if (kept?.parent?.root) continue;
    if (!compaction.root) {
      const below = nodes.filter((node) => node.item && node.root === node && node.number > compaction.number);
      for (const node of below.length > 0 ? below : [compaction]) node.opening = summaryOf(compaction.value);
    } else compaction.root.opening = summaryOf(compaction.value);
  }

  const messages: ImportedMessage[] = [];
  const read = new Map<Node | undefined, ImportedEntry>();
  for (const node of nodes) {
    let tip = read.get(node.parent)?.tip;
    let subject: ImportedMessage | ImportedCompaction | undefined;
    for (const { dialect, body } of itemsOf(node)) {
      tip = importedMessage(dialectNamed(dialect), body, tip, seed, timeOf(node.value)) ?? tip;
      if (tip) messages.push(tip);
      subject = tip;
    }
    const folded = read.get(firstKept.get(node)?.parent)?.tip;
    if (folded && tip && folded.position <= tip.position) {
      const { tokensBefore, pleat } = node.value;
      const text = summaryOf(node.value);
      subject = {
        folded,
        newest: tip,
        text,
        tokensBefore: asCount(tokensBefore) ?? 0,
        at: timeOf(node.value),
        own: pleat,
      };
    }
    read.set(node, { body: node.text, tip, subject });
  }

  const system = asObject(own.system);
  const replies = nodes.map(({ value }) => asText(asObject(value.message).model)).filter(Boolean);
  return {
    id: asText(own.conversation) || asText(header.id) || undefined,
    model: asText(own.model) || (replies.at(-1) ?? ""),
    seed,
    createdAt: timeOf(header),
    systemMessages:
      asList(parseJson(asText(system.body))).length > 0
        ? { dialect: asText(system.dialect), body: asText(system.body) }
        : undefined,
    tools: undefined,
    messages,
    head: read.get(leaf)?.tip?.hash ?? "",
    lines: [...read.values()],
  };
}

function itemsOf({ item, opening }: Node): { dialect: string; body: string }[] {
  if (opening === undefined) return item ? [item] : [];
  if (item && storedContent(item)?.role === "user")
    return [{ ...item, body: dialectNamed(item.dialect).prepend(Buffer.from(item.body), opening).toString() }];
  return [{ dialect: chat.name, body: JSON.stringify({ role: "user", content: opening }) }, ...(item ? [item] : [])];
}

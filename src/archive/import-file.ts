import { readFile, stat } from "node:fs/promises";
import { basename } from "node:path";
import { buffer } from "node:stream/consumers";
import { chat } from "../dialects/chat/index.js";
import { storedContent } from "../dialects/index.js";
import { InputError, whyUnreadable } from "../errors.js";
import { chain, fingerprintOf } from "../history/identity.js";
import type { Content } from "../history/message.js";
import type { StoredJson, TreePlace } from "../history/transcript.js";
import { JsonError, listBytes, skipValue } from "../json/bytes.js";
import { asObject, asText, isObject, parseJson } from "../json/values.js";
import { type JsonLine, readSession, type SessionLine } from "../openclaw/session-reader.js";

export type ImportedMessage = Content & StoredJson & TreePlace & { at: number | undefined };
/** `folded` is the last message that it replaces, and `newest` the last before its own line. */
export type ImportedCompaction = NonNullable<SessionLine["compaction"]> &
  Record<"folded" | "newest", ImportedMessage> & { at: number | undefined };
/** A line of a session: the message that it follows or is, and what it stands for itself. */
type Entry = {
  body: string;
  tip: ImportedMessage | undefined;
  subject?: ImportedMessage | ImportedCompaction | undefined;
};

/** A conversation as a file holds it. */
export interface ImportedConversation extends Omit<ReturnType<typeof readSession>, "lines"> {
  tools?: unknown;
  /** Only a replay reads these. */
  questions?: unknown;
  /** Each after its parent. */
  messages: ImportedMessage[];
  head: string;
  lines: Entry[];
}

const LARGEST_FILE_MB = 256;
const FORMS =
  "Pleat reads a JSON list of OpenAI messages, an object with `messages`, one message a line, or an OpenClaw session";

/** Reads a conversation from a file, or from standard input for `-`. */
export async function readImportFile(path: string): Promise<ImportedConversation> {
  let text: string;
  try {
    if (path !== "-" && (await stat(path)).size > LARGEST_FILE_MB * 2 ** 20)
      throw new Error(`it is over ${LARGEST_FILE_MB} MB`);
    text = new TextDecoder("utf-8", { fatal: true }).decode(
      await (path === "-" ? buffer(process.stdin) : readFile(path)),
    );
  } catch (error) {
    throw new InputError(`${path} cannot be read: ${whyUnreadable(error)}.`);
  }
  try {
    const imported = parseImportFile(text);
    // Such a copy has the id of the session that it was taken from.
    const copy = /\.checkpoint\..+(?=\.jsonl$)/.exec(basename(path))?.[0];
    return copy && imported.id ? { ...imported, id: imported.id + copy } : imported;
  } catch (error) {
    throw error instanceof InputError ? new InputError(`${path}: ${error.message}.`) : error;
  }
}

export function parseImportFile(text: string): ImportedConversation {
  const whole = jsonIn(text);
  const isDocument = Array.isArray(whole) || (isObject(whole) && "messages" in whole);
  const imported = isDocument ? readDocument(text, whole) : readLines(text);
  if (imported.head === "") throw new InputError(`it holds no messages. ${FORMS}`);
  return imported;
}

/** `undefined` for what is no JSON, or nests too deep to work with. */
function jsonIn(text: string): unknown {
  try {
    skipValue(Buffer.from(text.trim()), 0);
  } catch (error) {
    if (error instanceof JsonError) return undefined;
    throw error;
  }
  return parseJson(text);
}

function readDocument(text: string, whole: unknown): ImportedConversation {
  const items = listBytes(Buffer.from(Array.isArray(whole) ? `{"messages":${text}}` : text), "messages") ?? [];
  const { model, tools, questions } = asObject(whole);
  const listed = items.map((item, at) => ({ place: `message ${at + 1}`, text: item.toString() }));
  return { ...readMessages(listed), model: asText(model), tools, questions };
}

function readLines(text: string): ImportedConversation {
  const lines = text.split(/\r\n?|\n/).flatMap((line, at): JsonLine[] => {
    if (line.trim() === "") return [];
    const value = jsonIn(line);
    if (isObject(value)) return [{ number: at + 1, text: line.trim(), value }];
    // An opening bracket alone, or an only line, is one document which did not parse as a whole.
    const problem =
      /^\s*[[{]\s*$/.test(line) || /^\s*\[/.test(text) || line.trim() === text.trim()
        ? whyNoJson(text)
        : `line ${at + 1} is not a JSON object`;
    throw new InputError(`${problem}. ${FORMS}`);
  });
  const [header, ...rest] = lines;
  if (header?.value.type === "session") return linked(readSession(header.value, rest));
  if (header && "messages" in header.value)
    throw new InputError(`it holds ${lines.length} conversations, one a line. Give Pleat one of those lines`);
  if (header && "type" in header.value && !("role" in header.value)) return linked(readSession({}, lines));
  return readMessages(lines.map(({ number, text: line }) => ({ place: `line ${number}`, text: line })));
}

function whyNoJson(text: string): string {
  try {
    JSON.parse(text);
    return "it is not a list of messages, or nests too deep";
  } catch (error) {
    const at = /position (\d+)/.exec(String(error))?.[1];
    return `it is not valid JSON${at ? ` in line ${text.slice(0, Number(at)).split("\n").length}` : ""}`;
  }
}

function readMessages(listed: readonly { place: string; text: string }[]): ImportedConversation {
  const leading: string[] = [];
  const messages: ImportedMessage[] = [];
  for (const { place, text } of listed) {
    const message = importedMessage({ dialect: chat.name, body: text }, messages.at(-1));
    if (!message) throw new InputError(`${place} is not a message with a known "role". ${FORMS}`);
    if (message.role === "system" && messages.length === 0) leading.push(text);
    else messages.push(message);
  }
  const systemMessages = leading.length > 0 ? { dialect: chat.name, body: `[${leading.join(",")}]` } : undefined;
  const head = messages.at(-1)?.hash ?? "";
  return { id: undefined, model: "", seed: "", createdAt: undefined, lines: [], systemMessages, messages, head };
}

/** A session with each of its messages chained to the one before. */
function linked({ lines, ...header }: ReturnType<typeof readSession>): ImportedConversation {
  const messages: ImportedMessage[] = [];
  const read = new Map<SessionLine | undefined, Entry>();
  for (const line of lines) {
    const { compaction, at } = line;
    const entry: Entry = { body: line.text, tip: read.get(line.parent)?.tip };
    for (const item of line.items) {
      entry.subject = entry.tip = importedMessage(item, entry.tip, header.seed, at) ?? entry.tip;
      if (entry.tip) messages.push(entry.tip);
    }
    const [folded, newest] = [read.get(compaction?.lastFolded)?.tip, entry.tip];
    if (compaction && folded && newest && folded.position <= newest.position)
      entry.subject = { ...compaction, folded, newest, at };
    read.set(line, entry);
  }
  return { ...header, messages, head: read.get(lines.at(-1))?.tip?.hash ?? "", lines: [...read.values()] };
}

/** `undefined` where the item is no message. */
function importedMessage(item: StoredJson, parent: ImportedMessage | undefined, seed = "", at?: number) {
  const content = storedContent(item);
  if (!content) return undefined;
  const place = { hash: chain(parent?.hash ?? seed, fingerprintOf(content)), parent: parent?.hash ?? null };
  return { ...content, ...item, ...place, position: (parent?.position ?? -1) + 1, at };
}

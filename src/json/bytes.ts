// Finds and replaces values in JSON without decoding it. Untouched values keep their bytes, big integers
// included. The scan checks only the punctuation between values; `JSON.parse` checks the values.

const MAX_DEPTH = 128;

const [QUOTE, BACKSLASH, COMMA, COLON] = [0x22, 0x5c, 0x2c, 0x3a];
const [OPEN_LIST, CLOSE_LIST, OPEN_OBJECT, CLOSE_OBJECT] = [0x5b, 0x5d, 0x7b, 0x7d];

export interface Span {
  from: number;
  to: number;
}

/** The bytes are no JSON. Its message quotes none of them. */
export class JsonError extends Error {}

function unexpected(bytes: Buffer, at: number): JsonError {
  return new JsonError(at >= bytes.length ? "it ends too early" : `unexpected character at byte ${at}`);
}

function isSpace(byte: number | undefined): boolean {
  return byte === 0x20 || byte === 0x0a || byte === 0x0d || byte === 0x09;
}

function skipSpace(bytes: Buffer, from: number): number {
  let at = from;
  while (isSpace(bytes[at])) at++;
  return at;
}

/** Where the string that opens at `from` closes, if it does. */
function closingQuote(bytes: Buffer, from: number): number | undefined {
  for (let at = bytes.indexOf(QUOTE, from + 1); at >= 0; at = bytes.indexOf(QUOTE, at + 1)) {
    let slashes = 0;
    while (bytes[at - 1 - slashes] === BACKSLASH) slashes++;
    if (slashes % 2 === 0) return at;
  }
  return undefined;
}

function skipString(bytes: Buffer, from: number): number {
  const at = closingQuote(bytes, from);
  if (at === undefined) throw unexpected(bytes, bytes.length);
  return at + 1;
}

/** How many marks come before a value or a key, which is about how many things a parser would make. Any text will do. */
export function marksIn(bytes: Buffer): number {
  let marks = 0;
  for (let at = 0; at < bytes.length; at++) {
    const byte = bytes[at];
    if (byte === QUOTE) at = closingQuote(bytes, at) ?? bytes.length;
    else if (byte === COMMA || byte === COLON || byte === OPEN_LIST || byte === OPEN_OBJECT) marks++;
  }
  return marks;
}

/** The end of the value that starts at `from`. */
export function skipValue(bytes: Buffer, from: number): number {
  let depth = 0;
  for (let at = from; at < bytes.length; at++) {
    const byte = bytes[at];
    if (byte === QUOTE) {
      at = skipString(bytes, at) - 1;
      if (depth === 0) return at + 1;
    } else if (byte === OPEN_LIST || byte === OPEN_OBJECT) {
      if (++depth > MAX_DEPTH) throw new JsonError(`it nests more than ${MAX_DEPTH} levels deep`);
    } else if (byte === CLOSE_LIST || byte === CLOSE_OBJECT) {
      if (depth <= 1) return at + depth;
      depth--;
    } else if (depth === 0 && (byte === COMMA || isSpace(byte))) return at;
  }
  if (depth > 0) throw unexpected(bytes, bytes.length);
  return bytes.length;
}

export function parseSpan(bytes: Buffer, { from, to }: Span): unknown {
  try {
    return JSON.parse(bytes.toString("utf8", from, to));
  } catch {
    throw new JsonError(`the value at byte ${from} is malformed`);
  }
}

/** Parses a whole document, after checking its depth. */
export function parseBytes(bytes: Buffer): unknown {
  skipValue(bytes, skipSpace(bytes, 0));
  return parseSpan(bytes, { from: 0, to: bytes.length });
}

/** The top-level object's members. A value is scanned only when the next member is asked for. */
export function* members(bytes: Buffer): Generator<{ key: unknown; keyAt: number; valueAt: number }> {
  let at = skipSpace(bytes, 0);
  if (bytes[at] !== OPEN_OBJECT) return;
  at = skipSpace(bytes, at + 1);
  while (bytes[at] === QUOTE) {
    const keyEnd = skipString(bytes, at);
    const colon = skipSpace(bytes, keyEnd);
    if (bytes[colon] !== COLON) throw unexpected(bytes, colon);
    const valueAt = skipSpace(bytes, colon + 1);
    yield { key: parseSpan(bytes, { from: at, to: keyEnd }), keyAt: at, valueAt };
    at = skipSpace(bytes, skipValue(bytes, valueAt));
    if (bytes[at] !== COMMA) return;
    at = skipSpace(bytes, at + 1);
  }
}

/** Where the first value under `key` starts. */
export function valueAt(bytes: Buffer, key: string): number | undefined {
  for (const member of members(bytes)) if (member.key === key) return member.valueAt;
  return undefined;
}

export function opensList(bytes: Buffer, at: number): boolean {
  return bytes[at] === OPEN_LIST;
}

/** Where a list's next item starts, or `undefined` at its end. `after` is just past an item or the `[`. */
export function nextItem(bytes: Buffer, after: number, first: boolean): number | undefined {
  const at = skipSpace(bytes, after);
  if (bytes[at] === CLOSE_LIST) return undefined;
  if (first) return at;
  if (bytes[at] !== COMMA) throw unexpected(bytes, at);
  return skipSpace(bytes, at + 1);
}

/** A list's items from `start`, which `nextItem` gave. */
export function* itemsFrom(bytes: Buffer, start: number | undefined): Generator<Span> {
  for (let from = start; from !== undefined; ) {
    const to = skipValue(bytes, from);
    yield { from, to };
    from = nextItem(bytes, to, false);
  }
}

export function memberBytes(object: Buffer, key: string): Buffer | undefined {
  const from = valueAt(object, key);
  return from === undefined ? undefined : object.subarray(from, skipValue(object, from));
}

/** The items of the list under `key`, where there is one. */
export function listBytes(object: Buffer, key: string): Buffer[] | undefined {
  const list = memberBytes(object, key);
  if (!list || !opensList(list, 0)) return undefined;
  return [...itemsFrom(list, nextItem(list, 1, true))].map(({ from, to }) => list.subarray(from, to));
}

/** All JSON that Pleat writes comes through here. Providers refuse half of a surrogate pair, whoever cut it. */
export function encode(value: unknown): Buffer {
  return Buffer.from(JSON.stringify(value, (_key, own) => (typeof own === "string" ? own.toWellFormed() : own)));
}

const SEPARATOR = Buffer.from(",");

export function joinBytes(before: Buffer | string, items: readonly Buffer[], after: Buffer | string): Buffer {
  const edge = (part: Buffer | string) => (typeof part === "string" ? Buffer.from(part) : part);
  const separated = items.flatMap((item, index) => (index === 0 ? [item] : [SEPARATOR, item]));
  return Buffer.concat([edge(before), ...separated, edge(after)]);
}

export function joinList(items: readonly Buffer[]): Buffer {
  return joinBytes("[", items, "]");
}

const isNextTo = (bytes: Buffer, end: number, start: number) => skipSpace(bytes, skipSpace(bytes, end) + 1) === start;

/** Sets members of an object. A Buffer is taken as JSON text, and `undefined` removes the member. */
export function withMembers(object: Buffer, changes: Record<string, unknown>): Buffer {
  const member = (key: string) => {
    const value = changes[key];
    if (value === undefined) return [];
    return [Buffer.concat([Buffer.from(`${JSON.stringify(key)}:`), Buffer.isBuffer(value) ? value : encode(value)])];
  };
  const added = new Set(Object.keys(changes));
  // Members that stay as they are go as one slice, so that a million of them cost no more than one.
  const parts: (Span | string)[] = [];
  for (const { key, keyAt, valueAt } of members(object)) {
    const [run, to] = [parts.at(-1), skipValue(object, valueAt)];
    if (typeof key === "string" && Object.hasOwn(changes, key)) {
      if (added.delete(key)) parts.push(key);
    } else if (typeof run === "object" && isNextTo(object, run.to, keyAt)) run.to = to;
    else parts.push({ from: keyAt, to });
  }
  const kept = parts.flatMap((part) => (typeof part === "string" ? member(part) : object.subarray(part.from, part.to)));
  return joinBytes("{", [...kept, ...[...added].flatMap(member)], "}");
}

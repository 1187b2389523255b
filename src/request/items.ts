// Parses a body's list of items, each once the memory for it has been granted.
import type { Dialect } from "../dialects/dialect.js";
import type { Content, Message } from "../history/message.js";
import * as json from "../json/bytes.js";
import { paced } from "../pace.js";
import { footprintOf, toDecode, toParse } from "./footprint.js";
import { type Claim, NOTHING, plus } from "./memory.js";

export type Placed = Pick<Message, "from" | "to" | "piece" | "pieces"> & { content: Content };

/** Past this a request is no real one, and further system messages count as history. */
const MOST_SYSTEM_MESSAGES = 500;
/** The longest that the JSON of a known role can be, with every letter escaped. */
const LONGEST_ROLE = 64;
/** Messages that take this much are kept while the rest are measured. A usual turn has no more, and is parsed once. */
const KEPT_UNCLAIMED = 128 * 1024;

/** The leading system messages, where the first other item starts, and where the last of them ends. */
export function findSystemMessages(dialect: Dialect, body: Buffer, open: number) {
  const system: json.Span[] = [];
  let end = open + 1;
  for (const span of json.itemsFrom(body, json.nextItem(body, end, true))) {
    if (system.length >= MOST_SYSTEM_MESSAGES || roleOf(dialect, body.subarray(span.from, span.to)) !== "system")
      return { system, start: span.from, end };
    system.push(span);
    end = span.to;
  }
  return { system, start: undefined, end };
}

/** Only the role is parsed, so that a large first message is not parsed on every turn. */
function roleOf(dialect: Dialect, item: Buffer): Content["role"] | undefined {
  const role = json.memberBytes(item, "role");
  return role && role.length <= LONGEST_ROLE ? dialect.content({ role: json.parseBytes(role) })?.role : undefined;
}

/**
 * The messages of the items from `start` on, placed by their distance from `base`, and where the last item ends.
 * All are measured before they are claimed, so that a request which can never fit is not told to try again.
 */
export async function readItems(dialect: Dialect, body: Buffer, base: number, start: number | undefined, claim: Claim) {
  let readable = true;
  const messagesAt = (span: json.Span): Placed[] => {
    const [item, bytes] = [json.parseSpan(body, span), body.subarray(span.from, span.to)];
    const pieces = dialect.packing?.split(bytes) ?? [bytes];
    return pieces.flatMap((own, piece) => {
      const content = dialect.content(own === bytes ? item : json.parseBytes(own), own);
      if (!content) readable = false;
      return content ? { content, from: span.from - base, to: span.to - base, piece, pieces: pieces.length } : [];
    });
  };

  const placed: Placed[] = [];
  let [needed, attached] = [NOTHING, 0];
  let [rest, end] = [undefined, undefined] as (number | undefined)[];
  await paced(json.itemsFrom(body, start), (span) => {
    const [bytes, before] = [body.subarray(span.from, span.to), needed.held];
    claim.grow({ passing: toParse(bytes) });
    const messages = messagesAt(span);
    for (const { content } of messages) needed = plus(needed, footprintOf(content));
    // Images and files become strings while they are stored, many items at a time.
    attached += Math.max(0, toDecode(bytes) - (needed.held - before));
    needed = plus(needed, { passing: attached });
    claim.check(needed);
    if (needed.held > KEPT_UNCLAIMED) rest ??= span.from;
    else placed.push(...messages);
    end = span.to;
  });
  claim.grow(needed);
  if (rest !== undefined) await paced(json.itemsFrom(body, rest), (span) => placed.push(...messagesAt(span)));
  return { placed, end, readable };
}

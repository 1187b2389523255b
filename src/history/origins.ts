import { clients } from "../clients/index.js";
import type { Content } from "./message.js";

/** Who a text is from. A `quotation` is code or a document that the person sent, but not their own words. */
export type Origin = "person" | "quotation" | "instruction" | "scaffolding" | "tool" | "assistant";

const FRAMES = new Map(clients.flatMap(({ frames = {} }) => Object.entries(frames)));
const CODE = /```[\s\S]*?(?:```|$)/g;
const FRAMED = new RegExp(`^>.*$|<(${[...FRAMES.keys()].join("|")})\\b[\\s\\S]*?(?:</\\1>|$(?![\\s\\S]))`, "gm");

/** Each match takes memory. Frames past this many are not looked for. */
const MOST_MATCHES = 20_000;

function matchesIn(text: string, pattern: RegExp): RegExpExecArray[] {
  const matches: RegExpExecArray[] = [];
  for (const match of text.matchAll(pattern)) if (matches.push(match) === MOST_MATCHES) break;
  return matches;
}

/** A message's text, split by origin. A role names no author, since clients add to user messages. */
export function splitByOrigin({ role, text }: Content): { origin: Origin; text: string }[] {
  if (role !== "user") return [{ origin: role === "system" ? "instruction" : role, text }];
  if (clients.some(({ toolResult }) => toolResult?.test(text))) return [{ origin: "tool", text }];
  // A tag inside code opens no frame.
  const code = matchesIn(text, CODE);
  const gap = (at: number) => text.slice((code[at - 1]?.index ?? 0) + (code[at - 1]?.[0].length ?? 0), code[at]?.index);
  const outsideCode = code.map((block, at) => gap(at) + "\n".repeat(block[0].length)).join("") + gap(code.length);
  const parts: ReturnType<typeof splitByOrigin> = [];
  let done = 0;
  const take = (origin: Origin, end: number) => {
    if (end > done) parts.push({ origin, text: text.slice(done, end) });
    done = Math.max(done, end);
  };
  for (const match of [...code, ...matchesIn(outsideCode, FRAMED)].sort((a, b) => a.index - b.index)) {
    take("person", match.index);
    const origin = FRAMES.get(match[1] ?? "") ?? "quotation";
    // A result may hold its own closing tag, so only the last one ends it.
    const closing = `</${match[1]}>`;
    const last = origin === "tool" && match.index >= done ? text.lastIndexOf(closing) + closing.length : 0;
    take(origin, Math.max(last, match.index + match[0].length));
  }
  take("person", text.length);
  return parts;
}

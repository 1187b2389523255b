import { clients } from "../clients/index.js";
import type { Content } from "./message.js";

/** Who a text is from. A `quotation` is code or a document that the person sent, but not their own words. */
export type Origin = "person" | "quotation" | "instruction" | "scaffolding" | "tool" | "assistant";

const FRAMES = new Map(clients.flatMap(({ frames = {} }) => Object.entries(frames)));
const CODE = /```[\s\S]*?(?:```|$)/g;
const FRAMED = new RegExp(`^>.*$|<(${[...FRAMES.keys()].join("|")})\\b[\\s\\S]*?(?:</\\1>|$(?![\\s\\S]))`, "gm");

/** A message's text, split by origin. A role names no author, since clients add to user messages. */
export function splitByOrigin({ role, text }: Content): { origin: Origin; text: string }[] {
  if (role !== "user") return [{ origin: role === "system" ? "instruction" : role, text }];
  if (clients.some(({ toolResult }) => toolResult?.test(text))) return [{ origin: "tool", text }];
  // A tag inside code opens no frame.
  const outsideCode = text.replace(CODE, (code) => "\n".repeat(code.length));
  const parts: ReturnType<typeof splitByOrigin> = [];
  let done = 0;
  const take = (origin: Origin, end: number) => {
    if (end > done) parts.push({ origin, text: text.slice(done, end) });
    done = Math.max(done, end);
  };
  for (const match of [...text.matchAll(CODE), ...outsideCode.matchAll(FRAMED)].sort((a, b) => a.index - b.index)) {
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

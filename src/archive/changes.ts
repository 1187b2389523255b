import { fingerprintOf } from "../history/identity.js";
import { countedText } from "../history/message.js";
import type { WindowPart } from "../history/turn-record.js";
import { type Block, isInTail, type Seen } from "./seen.js";

/** How a prompt differs from the one before it. */
export interface Changes {
  /** Whether the model and the tools are the same. Without that, a provider's cache has nothing of it. */
  sameStart: boolean;
  /** How many of its first blocks are those of the earlier one. The cache reaches into the next at the most. */
  samePrefix: number;
  /** Whether the earlier one is all there, so that the prompt has only grown. */
  grew: boolean;
  /** The parts that are not as they were. Of the tail and quotes, the lists below say more. */
  parts: WindowPart[];
  /** The request's other members that differ. */
  settings: string[];
  /** Messages and quotes that are new to the prompt, and those that have left it. */
  added: ReadonlySet<Block>;
  removed: readonly Block[];
  /** Messages that were there, and whose text or reasoning is now another. */
  altered: ReadonlySet<Block>;
}

/** A fingerprint leaves out the reasoning and how arguments are written, and a provider's cache does not. */
const asSent = ({ part, content }: Block) =>
  `${part} ${fingerprintOf(content)} ${countedText({ ...content, text: "" })}`;
const asSaid = ({ part, content, original }: Block) => `${part} ${fingerprintOf(original ?? content)}`;

/** The parts that are compared as one. */
const WHOLE_PARTS = ["system", "tools", "instructions", "checkpoint"] as const;

export function changesFrom(before: Seen, now: Seen): Changes {
  const [were, are] = [before.blocks.map(asSent), now.blocks.map(asSent)];
  const textOf = ({ tools }: Seen, sent: string[], part: WindowPart) =>
    JSON.stringify(part === "tools" ? tools : sent.filter((key) => key.startsWith(part)));
  const parts = WHOLE_PARTS.filter((part) => textOf(before, were, part) !== textOf(now, are, part));
  const settings = otherSettings(before, now);
  const differing = are.findIndex((key, at) => key !== were[at]);
  const same = differing < 0 ? are.length : differing;
  // Tools come first in a provider's prompt, and each model has a cache of its own.
  const sameStart = !parts.includes("tools") && !settings.includes("model");
  const prefix = { sameStart, samePrefix: sameStart ? same : 0, grew: sameStart && same === were.length };
  return { ...prefix, parts, settings, ...movesAfter(same, before, now) };
}

function otherSettings(before: Seen, now: Seen): string[] {
  const byName = ({ settings }: Seen) => new Map(settings.map(({ name, json }) => [name, json]));
  const [was, is] = [byName(before), byName(now)];
  return [...new Set([...was.keys(), ...is.keys()])].filter((name) => was.get(name) !== is.get(name));
}

/** Messages are paired by their place in the transcript, and where the branch is another, by what they say. */
function movesAfter(same: number, before: Seen, now: Seen): Pick<Changes, "added" | "removed" | "altered"> {
  const [removed, added] = [
    new Set(before.blocks.slice(same).filter(isInTail)),
    new Set(now.blocks.slice(same).filter(isInTail)),
  ];
  const altered = new Set<Block>();
  const earlier = new Set(before.history.map(({ hash }) => hash));
  const inBoth = new Set(now.history.map(({ hash }) => hash).filter((hash) => earlier.has(hash)));
  const byPlace = [...added].some(({ original }) => original && inBoth.has(original.hash));
  const keyOf = (block: Block) => (byPlace && block.original?.hash) || asSaid(block);
  const waiting = new Map<string, Block[]>();
  for (const block of [...removed].reverse()) {
    const key = keyOf(block);
    if (!waiting.get(key)?.push(block)) waiting.set(key, [block]);
  }
  for (const block of added) {
    const twin = waiting.get(keyOf(block))?.pop();
    if (!twin) continue;
    if (asSent(twin) !== asSent(block)) altered.add(block);
    removed.delete(twin);
    added.delete(block);
  }
  return { added, removed: [...removed], altered };
}

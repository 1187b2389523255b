import { fingerprintOf } from "../history/identity.js";
import type { WindowPart } from "../history/turn-record.js";
import type { Block, Seen } from "./seen.js";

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

const asSent = ({ part, content }: Block) => `${part} ${fingerprintOf(content)} ${content.reasoning ?? ""}`;
const asSaid = ({ part, content, original }: Block) => `${part} ${fingerprintOf(original ?? content)}`;

export function changesFrom(before: Seen, now: Seen): Changes {
  const keys = new Map([...before.blocks, ...now.blocks].map((block) => [block, asSent(block)]));
  const textOf = ({ blocks, tools }: Seen, part: WindowPart) =>
    part === "tools"
      ? JSON.stringify(tools)
      : blocks.flatMap((block) => (block.part === part ? keys.get(block) : [])).join();
  const whole = ["system", "tools", "instructions", "checkpoint"] as const;
  const parts = whole.filter((part) => textOf(before, part) !== textOf(now, part));
  const names = new Set([...before.settings, ...now.settings].map(({ name }) => name));
  const [was, is] = [before, now].map(({ settings }) => new Map(settings.map(({ name, json }) => [name, json])));
  const settings = [...names].filter((name) => was?.get(name) !== is?.get(name));

  const differing = now.blocks.findIndex((block, at) => keys.get(block) !== keys.get(before.blocks[at] as Block));
  // Tools come first in a provider's prompt, and each model has a cache of its own.
  const sameStart = !parts.includes("tools") && !settings.includes("model");
  const samePrefix = !sameStart ? 0 : differing < 0 ? now.blocks.length : differing;

  // Messages are paired by their place in the transcript, and else by what they say, as after an earlier edit.
  const listed = ({ blocks }: Seen) =>
    blocks
      .slice(Math.max(0, differing < 0 ? now.blocks.length : differing))
      .filter(({ part }) => part === "tail" || part === "quotes");
  const [removed, fresh] = [new Set(listed(before)), new Set(listed(now))];
  const altered = new Set<Block>();
  for (const keyOf of [({ original }: Block) => original?.hash, asSaid]) {
    const earlier = new Map<string | undefined, Block[]>();
    for (const block of removed) earlier.set(keyOf(block), [...(earlier.get(keyOf(block)) ?? []), block]);
    for (const block of fresh) {
      const same = keyOf(block) && earlier.get(keyOf(block))?.shift();
      if (!same) continue;
      if (keys.get(same) !== keys.get(block)) altered.add(block);
      removed.delete(same);
      fresh.delete(block);
    }
  }
  return {
    sameStart,
    samePrefix,
    grew: sameStart && samePrefix >= before.blocks.length,
    parts,
    settings,
    added: fresh,
    removed: [...removed],
    altered,
  };
}

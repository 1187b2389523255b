// How many of the identifiers that a checkpoint lists does the recorded conversation go on to use?
import { expect, test } from "vitest";
import { textOf } from "../support/chat-protocol.js";
import { partOf, viewIn } from "../support/folding.js";
import { rig } from "../support/pleat.js";
import { EMPTY_HEADINGS } from "../support/upstream.js";
import { conversation, turnsOf } from "./corpus.js";

const FOLDS = 8;
const wordsOf = (message) =>
  [textOf(message), ...(message.tool_calls ?? []).map((call) => call.function.arguments)].join("\n");

/**
 * Folds afresh at even steps between two shares of a conversation's turns. An identifier is `used` where a later reply
 * or call has it, and `needed` where no kept or later message had shown it again by then.
 */
async function usesOf(name: string, window: number, from: number, to: number) {
  const { messages } = conversation(name);
  const turns = [...turnsOf(messages)];
  const sums = { listed: 0, used: 0, needed: 0 };
  for (let fold = 0; fold < FOLDS; fold++) {
    const { history } = turns[Math.floor(turns.length * (from + ((to - from) * fold) / FOLDS))];
    const { upstream, pleat } = await rig({ window, script: { summary: () => EMPTY_HEADINGS } });
    await pleat.chat(history);
    await pleat.close();
    const lines = partOf(viewIn(upstream), "Identifiers").split("\n").filter(Boolean);
    const kept = upstream.turns().at(-1).body.messages.map(wordsOf).join("\n").split("</conversation-record>").at(-1);
    const later = messages.slice(history.length).map((message) => ({ role: message.role, text: wordsOf(message) }));
    for (const value of lines.flatMap((line) => line.replace(/^- (?:.*: )?/, "").split(", "))) {
      const holders = later.filter(({ text }) => text.includes(value));
      sums.listed++;
      if (holders.some(({ role }) => role === "assistant")) sums.used++;
      if (holders[0]?.role === "assistant" && !kept.includes(value)) sums.needed++;
    }
  }
  return sums;
}

// The ledger was tuned on the first three. The others were kept aside.
test.each([
  ["coding-pi-refactor", 32_000, 0.1, 0.5, 0.45],
  ["coding-swe-pandas", 8000, 0.4, 0.9, 0.01],
  ["support-airline-02", 5000, 0.4, 0.9, 0.45],
  ["coding-pi-refactor", 32_000, 0.5, 0.9, 0.1],
  ["coding-pi-refactor", 8000, 0.5, 0.9, 0.2],
  ["coding-swe-pydantic", 8000, 0.4, 0.9, 0.01],
  ["support-airline-03", 5000, 0.4, 0.9, 0.2],
  ["support-airline-09", 5000, 0.4, 0.9, 0.28],
])(
  "%s at %d, folded from %d to %d of its length, uses a share of %d of what is listed",
  async (name, window, from, to, least) => {
    const { listed, used, needed } = await usesOf(name, window, from, to);
    const share = (count) => `${count} (${((100 * count) / listed).toFixed(1)}%)`;
    console.log(`${name} at ${window}, from ${from}: listed ${listed}, used ${share(used)}, needed ${share(needed)}`);
    expect(used / listed).toBeGreaterThanOrEqual(least);
  },
);

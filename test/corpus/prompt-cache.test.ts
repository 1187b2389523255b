// The recorded conversations as Claude Code would send them: streamed, with signed thinking and a mark that moves.
import { expect, test } from "vitest";
import { clientOf } from "../support/client.js";
import { bodyIn, DIALECTS, sendIn } from "../support/dialects.js";
import { system } from "../support/histories.js";
import { blocksOf } from "../support/messages-prompt.js";
import { rig } from "../support/pleat.js";
import { startUpstream } from "../support/upstream.js";
import { asClaudeWrites, conversation, fullSummary, names, turnsOf, WINDOWS } from "./corpus.js";

const marked = (content) =>
  blocksOf(content).with(-1, { ...blocksOf(content).at(-1), cache_control: { type: "ephemeral" } });

/** Gives each turn's prompt size, what it read from the cache and wrote to it, and how many folds came before it. */
async function replay(name: string, upstream, client) {
  const { messages, tools } = conversation(name);
  const recorded = asClaudeWrites(messages[0].role === "system" ? messages : [system("Be helpful."), ...messages]);
  const fields = bodyIn("messages", recorded.slice(0, 1), { tools, stream: true, thinking: { type: "adaptive" } });
  const [items, turns] = [[], []];
  let sent = 1;
  for (const { history, reply } of turnsOf(recorded)) {
    items.push(...DIALECTS.messages.items(history.slice(sent)));
    sent = history.length + 1;
    upstream.script.reply = () => ({ ...reply, reasoning_content: `Thought ${sent}.` });
    const newest = { ...items.at(-1), content: marked(items.at(-1).content) };
    const body = { ...fields, system: marked(fields.system), messages: items.with(-1, newest) };
    const { error, echo, headers } = await sendIn("messages", client, body);
    await client.idle?.();
    expect({ sent, error, faults: upstream.faults() }).toEqual({ sent, faults: [] });
    items.push(...echo);
    const { tokens, cache } = upstream.turns().at(-1);
    const folds = Number(headers["x-pleat-compactions"] ?? 0);
    turns.push({ tokens, ...cache, folds, retried: upstream.turns().some(({ overflowed }) => overflowed) });
    upstream.requests.length = 0;
  }
  return turns;
}

const sum = (turns, name) => turns.reduce((total, turn) => total + turn[name], 0);
const shareOf = (turns) => sum(turns, "read") / sum(turns, "tokens");

/** The turns between folds that read less than the turn before left in the cache. One that was refused had to shrink. */
const missesIn = (turns) =>
  turns.flatMap((now, at) => {
    const before = turns[at - 1];
    return before && !now.retried && now.folds === before.folds && now.read < before.read + before.written ? [at] : [];
  });

test.each(names)(
  "%s: between folds, each turn reads from the cache all that the one before wrote",
  async (name) => {
    const check = (label, turns) => {
      const share = `${(100 * shareOf(turns)).toFixed(1)}% of ${sum(turns, "tokens")} prompt tokens read from the cache`;
      console.log(
        `${name}, ${label}: ${share}; ${turns.length} turns, ${turns.at(-1).folds} folds, ${sum(turns, "retried")} retried`,
      );
      expect.soft(missesIn(turns), label).toEqual([]);
      // A view with no mark writes nothing, and so would never be seen to miss.
      expect
        .soft(
          turns.filter(({ tokens, read, written }) => read + written < tokens - 10),
          label,
        )
        .toEqual([]);
    };
    const unlimited = await startUpstream();
    check("straight", await replay(name, unlimited, clientOf(unlimited.origin)));
    for (const window of WINDOWS) {
      const { upstream, pleat } = await rig({ window, script: { summary: fullSummary } });
      check(`window ${window}`, await replay(name, upstream, pleat));
    }
  },
  900_000,
);

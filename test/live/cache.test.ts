// The figures of docs/cost.md for llama.cpp, by its own counter.
import { expect, test } from "vitest";
import { assistant, filler, system, toolRound, user } from "../support/histories.js";
import { startPleat } from "../support/pleat.js";
import { MODEL, start } from "./servers.js";

const WINDOW = Number(process.env.LIVE_WINDOW ?? 16_384);
const STEPS = {
  chat: (n) => [assistant(`Answer ${n}. ${filler(60, -n)}`), user(`Question ${n}. ${filler(30, n)}`)],
  agent: (n) => toolRound(`call${n}`, "read", { part: n }, `Output ${n}. ${filler(90, n)}`),
};

/** For the second compaction: what its calls and the next turn processed, and what the turn that switched to it did. */
async function processedFor(context, step, cachedSummaries: boolean) {
  const server = await start("llama-server", context, WINDOW);
  const pleat = await startPleat({ upstream: server, config: { pleat: { cachedSummaries } } });
  const messages = [system(`Be brief. ${filler(200)}`), user("Let us begin.")];
  const turns = [];
  while (turns.at(-1)?.generation !== 2) {
    const before = await server.processed();
    const { status, headers } = await pleat.chat({ model: MODEL, messages, max_tokens: 1 });
    const answered = await server.processed();
    await pleat.idle();
    expect([status, headers["x-pleat-degraded"]]).toEqual([200, undefined]);
    const own = (await server.processed()) - answered;
    turns.push({ turn: answered - before, own, generation: Number(headers["x-pleat-compactions"]) });
    messages.push(...step(turns.length));
  }
  const at = turns.findLastIndex(({ own }, n) => own > 0 && n < turns.length - 1);
  return { calls: turns[at].own, next: turns[at + 1].turn, switching: turns.at(-1).turn };
}

test.for(Object.keys(STEPS))(
  "%s: a summary from the cache and the turn after it take under half of the prompt processing",
  async (kind, context) => {
    const cached = await processedFor(context, STEPS[kind], true);
    const transcript = await processedFor(context, STEPS[kind], false);
    console.log(kind, { cached, transcript });
    expect(cached.calls + cached.next).toBeLessThan((transcript.calls + transcript.next) / 2);
  },
);

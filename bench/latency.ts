// SHAPE picks the shapes whose names match it. BESIDE names the folder of another build, to be measured in the same run.
import { seeded } from "../test/support/histories.js";
import { CHAT, Client, MESSAGES, median, newChat, newHistory, newText, newTools, printTable } from "./load.js";
import { startFloor, startPeers, startPleat } from "./targets.js";

const USUAL = { format: CHAT, model: "m", conversations: 4, unmeasured: 4, turns: 50, newBytes: 400, steps: 0 };

/** 85 KB of system text and tools, and 140 KB of history. Nine tool steps follow each of the person's messages. */
function agent(format, arranged = (members) => members) {
  const opening = () => arranged(format.members(newText(22_000), newTools(60_000), newHistory(140_000).slice(1)));
  return { format, opening, conversations: 10, turns: 30, newBytes: 1000, steps: 9 };
}

const sized = (bytes: number) => ({ opening: () => newHistory(bytes) });

/** A small conversation soon outgrows its size, so there are many of those. They also warm the servers up. */
export const SHAPES = Object.entries({
  "2 KB": { ...sized(1700), conversations: 600, unmeasured: 1, turns: 3, newBytes: 80 },
  "A chat of 200-600 messages": { opening: () => newChat(200), conversations: 4, turns: 200, newBytes: 100 },
  "An agent": agent(CHAT),
  "An agent, tools first": agent(CHAT, ({ tools, messages }) => ({ tools, messages })),
  "An agent, Messages": agent(MESSAGES),
  "500 KB": sized(500_000),
  "500 KB, tool steps": { ...sized(500_000), steps: 9 },
  "4 MB": { ...sized(4_000_000), conversations: 2, turns: 40 },
  "4 MB, tool steps": { ...sized(4_000_000), conversations: 2, turns: 40, steps: 9 },
  "2,000 chunks": { ...sized(1700), model: "chunks-2000", conversations: 20, unmeasured: 1, turns: 1, newBytes: 80 },
}).map(([name, shape]) => ({ ...USUAL, name, ...shape }));

/** A slow peer gets this long for each shape, and then sits out. */
const PEER_MS = 30_000;

const random = seeded(3);
const shuffled = (all) =>
  all
    .map((one) => ({ one, place: random() }))
    .sort((a, b) => a.place - b.place)
    .map(({ one }) => one);

/** Each turn goes to every target before the next, in a new order each time, since one's work slows the next. */
async function interleaved(targets, { opening, format, model, conversations, unmeasured, turns, newBytes, steps }) {
  const results = new Map(
    targets.map((target) => [target, { times: [], actions: new Set(), spent: 0, failure: undefined }]),
  );
  for (let conversation = 0; conversation < conversations; conversation++) {
    const opened = opening();
    const clients = targets.map((target) => new Client(target, opened, format));
    for (let turn = -unmeasured; turn < turns; turn++) {
      const [text, call] = [newText(newBytes), turn % (steps + 1) ? `step_${turn}` : undefined];
      for (const client of shuffled(clients)) {
        const result = results.get(client.target);
        if (result.failure || (client.target.peer && result.spent > PEER_MS && result.times.length > 4)) continue;
        try {
          const { ms, action, chunks } = await client.say(text, model, call);
          if (model !== "m" && chunks !== 2000) throw new Error("chunks were lost");
          result.spent += ms;
          if (turn >= 0 && result.times.push(ms)) result.actions.add(action);
        } catch (error) {
          if (!client.target.peer) throw error;
          result.failure = error.message;
        }
      }
    }
  }
  return results;
}

async function startBuild(upstream, name: string, project?: string) {
  return [
    await startPleat(upstream, name, [], undefined, project),
    await startPleat(upstream, `${name}, 64k window`, ["--context-window", "64000"], undefined, project),
    await startPleat(upstream, `${name}, never folding`, ["--context-window", "9000000"], undefined, project),
  ];
}

export async function latency(upstream, withPeers: boolean) {
  const { SHAPE = "", BESIDE } = process.env;
  const floor = await startFloor(upstream);
  const own = [
    ...(await startBuild(upstream, "Pleat")),
    ...(BESIDE ? await startBuild(upstream, "Other", BESIDE) : []),
  ];
  const peers = withPeers ? (await startPeers(upstream)).map((peer) => ({ ...peer, peer: true })) : [];
  const targets = [upstream, floor, ...own, ...peers];

  const rows = [];
  for (const shape of SHAPES.filter(({ name }) => new RegExp(SHAPE, "i").test(name))) {
    // The peers are set up for Chat Completions only.
    const results = await interleaved(shape.format === CHAT ? targets : [upstream, floor, ...own], shape);
    const cell = ({ times, actions, failure }) => {
      const multiple = (median(times) / median(results.get(floor).times)).toFixed(1);
      return (
        failure ?? `${Number(median(times).toPrecision(3))} (${multiple}×${actions.has("reused") ? ", folded" : ""})`
      );
    };
    rows.push([shape.name, ...targets.map((target) => (results.has(target) ? cell(results.get(target)) : ""))]);
  }
  printTable("Median ms for a known conversation's next turn, and as a multiple of the floor", [
    ["", ...targets.map(({ name }) => name)],
    ...rows,
  ]);
  await Promise.all(targets.slice(1).map((target) => target.stop()));
}

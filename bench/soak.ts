import { setTimeout as sleep } from "node:timers/promises";
import { MB } from "../src/heap.js";
import { median, printTable } from "./load.js";
import { Chat } from "./soak-chat.js";
import { startPleat } from "./targets.js";

const SECONDS = Number(process.env.SOAK_SECONDS ?? 600);
const CHATS_AT_ONCE = 24;
const SAMPLES = 20;
/** Memory is level where its last quarter is no more than this many times its second. The first fills the caches. */
const LEVEL = 1.1;
const FIGURES = { heap: "Heap after a collection", buffers: "Buffers", resident: "Resident" };
/** Buffers come and go with the requests in flight, by more than a tenth of so small a figure. */
const NOISE = { heap: 0, buffers: 4 * MB, resident: 0 };
/** A run without one of these would show too little. */
const EVENTS = ["turns", "folded turns", "new chats", "clients that left", "erasures"];

/** Chats of all kinds come and go under a heap of 256 MB. The run fails if a turn does, or if memory grows. */
export async function soak(upstream) {
  if (!(SECONDS > 0)) throw new Error("SOAK_SECONDS is a number of seconds, such as 120.");
  const pleat = await startPleat(upstream, "Pleat", ["--context-window", "32000"], ["--max-old-space-size=256"]);
  const [counts, failures, samples] = [Object.fromEntries(EVENTS.map((event) => [event, 0])), [], []];
  const isOver = () => samples.length === SAMPLES;
  const chats = Array.from({ length: CHATS_AT_ONCE }, async () => {
    while (!isOver())
      await new Chat(pleat.pool, (event) => counts[event]++).run(isOver).catch((error) => {
        failures.push(error.message);
        return sleep(1000);
      });
  });
  while (!isOver()) {
    await sleep((SECONDS * 1000) / SAMPLES);
    samples.push(await pleat.probe());
  }
  await Promise.all(chats);
  await pleat.stop();

  const rows = Object.entries(FIGURES).map(([figure, name]) => {
    const quarter = (n: number) =>
      median(samples.slice((SAMPLES / 4) * n, (SAMPLES / 4) * (n + 1)).map((sample) => sample[figure]));
    const isLevel = quarter(3) <= quarter(1) * LEVEL + NOISE[figure];
    return [name, ...[0, 1, 2, 3].map((n) => quarter(n) / MB), isLevel ? "level" : "grows"];
  });
  printTable(`A soak of ${SECONDS} s, by quarters`, [["MB", "First", "Second", "Third", "Last", ""], ...rows]);
  console.log(`\n${EVENTS.map((event) => `${counts[event]} ${event}`).join(", ")}, ${failures.length} failed.`);

  const faults = [
    ...new Set(failures),
    ...rows.flatMap((row) => (row.at(-1) === "grows" ? `${row[0]} is not level.` : [])),
    ...EVENTS.flatMap((event) => (counts[event] === 0 ? `There were no ${event}.` : [])),
  ];
  for (const fault of faults.slice(0, 10)) console.error(fault);
  if (faults.length > 0) process.exitCode = 1;
}

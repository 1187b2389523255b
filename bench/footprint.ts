import { MB } from "../src/heap.js";
import { assistant, user } from "../test/support/histories.js";
import { printTable } from "./load.js";
import { requestOf, SHAPES } from "./shapes.js";
import { startPleat } from "./targets.js";

const HEAP_MB = Number(process.env.HEAP_MB ?? 256);
const LARGEST = 63 * MB;
const NEXT_TURN = [assistant("Done."), user("What did I say about the garden?")];
/** Full collections come often and leave no garbage, so the most that one leaves is near the true peak. */
const FLAGS = [`--max-old-space-size=${HEAP_MB}`, "--heap-growing-percent=10", "--no-incremental-marking"];

/** Whether a turn is served, and then the next, which folds it and looks for quotes. A Pleat that dies throws. */
async function isServed(pleat, shape) {
  for (const more of [[], NEXT_TURN]) {
    const { statusCode, body } = await pleat.pool.request({ ...requestOf(shape, ...more), headers: pleat.headers });
    const text = await body.text();
    if (statusCode === 413 || statusCode === 503) return false;
    if (statusCode !== 200) throw new Error(`Pleat answered ${statusCode}: ${text}`);
  }
  return true;
}

/** Shrinks each shape until it is admitted, and gives what the largest then takes of the heap. */
export async function footprint(upstream) {
  const rows = [["", "Largest served, MB", "Peak heap, MB", "Heap after it, MB"]];
  for (const [name, make] of Object.entries(SHAPES)) {
    if (!name.match(process.env.SHAPE ?? "")) continue;
    const pleat = await startPleat(upstream, "Pleat", [], FLAGS);
    let bytes = LARGEST;
    while (!(await isServed(pleat, make(bytes)))) bytes *= 0.75;
    const { peak, heap } = await pleat.probe();
    rows.push([name, bytes / MB, peak / MB, heap / MB]);
    console.error(rows.at(-1).join(" | "));
    await pleat.stop();
  }
  printTable(`The largest requests that a heap of ${HEAP_MB} MB admits`, rows);
}

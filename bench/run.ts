// Usage: npm run bench [-- latency | latency-alone | cold | recall | scale | memory | startup | footprint | search | soak ...]
import { cpus } from "node:os";
import { cold } from "./cold.js";
import { footprint } from "./footprint.js";
import { latency } from "./latency.js";
import { recall } from "./recall.js";
import { memory, scale } from "./scale.js";
import { search } from "./search.js";
import { soak } from "./soak.js";
import { startup } from "./startup.js";
import { startUpstream } from "./targets.js";

const PARTS = { latency: (upstream) => latency(upstream, true), cold, recall, scale, memory, startup };
const ON_REQUEST = { "latency-alone": (upstream) => latency(upstream, false), footprint, search, soak };

const chosen = process.argv.length > 2 ? process.argv.slice(2) : Object.keys(PARTS);
const parts = chosen.map((name) => PARTS[name] ?? ON_REQUEST[name]);
if (parts.includes(undefined))
  throw new Error(`The parts are: ${Object.keys({ ...PARTS, ...ON_REQUEST }).join(", ")}.`);

console.log(`Node ${process.version} on ${cpus().length} × ${cpus()[0].model}`);
const upstream = await startUpstream();
for (const part of parts) await part(upstream);
process.exit();

import { createRequire } from "node:module";
import { Worker } from "node:worker_threads";
import type { Count } from "../history/tokens.js";

/** How much is counted in full, in ASCII characters: of one text, and of one job. */
const TEXT_EFFORT = 160_000;
const JOB_EFFORT = 2_000_000;
/** Each extra byte of a non-ASCII character costs the encoder this many times more. */
const WIDE_EFFORT = 8;
const SAMPLE_RUN = 256;

interface Job {
  texts: string[];
  finish(counts: number[]): void;
}

let worker: Worker | undefined;
const jobs = new Map<number, Job>();
let lastId = 0;

/** One thread serves the whole process, since each would hold the whole vocabulary. */
export const count: Count = async (texts) => {
  if (texts.length === 0) return [];
  const efforts = texts.map((text) => text.length + (Buffer.byteLength(text) - text.length) * WIDE_EFFORT);
  const total = efforts.reduce((sum, effort) => sum + Math.min(effort, TEXT_EFFORT), 0);
  const jobShare = Math.min(1, JOB_EFFORT / total);
  const samples = texts.map((text, index) => sample(text, jobShare * Math.min(1, TEXT_EFFORT / (efforts[index] || 1))));
  const counts = await new Promise<number[]>((finish) => {
    jobs.set(++lastId, { texts: samples, finish });
    worker ??= startWorker();
    worker.ref();
    worker.postMessage({ id: lastId, texts: samples });
  });
  return texts.map((text, index) => Math.ceil(((counts[index] ?? 0) * text.length) / (samples[index]?.length || 1)));
};

/** Resolves once the thread has loaded its vocabulary. */
export const warmUp = () => count(["warm up"]);

/** Evenly spaced runs that add up to `share` of the text. */
function sample(text: string, share: number): string {
  if (share >= 1) return text;
  const length = Math.max(32, Math.floor(text.length * share));
  const runs = Math.ceil(length / SAMPLE_RUN);
  const stride = text.length / runs;
  return Array.from({ length: runs }, (_, run) => text.slice(run * stride, run * stride + length / runs)).join("");
}

function startWorker(): Worker {
  const started = new Worker(createRequire(import.meta.url).resolve("#token-worker"), {
    execArgv: [],
    resourceLimits: { maxYoungGenerationSizeMb: 4 },
  });
  started.on("message", ({ id, counts }: { id: number; counts: number[] }) => {
    jobs.get(id)?.finish(counts);
    jobs.delete(id);
    if (jobs.size === 0) started.unref();
  });
  // Open jobs get a rough count rather than fail their requests. The next job starts a new thread.
  started.on("error", () => {
    worker = undefined;
    for (const { texts, finish } of jobs.values()) finish(texts.map((text) => Buffer.byteLength(text) / 3));
    jobs.clear();
  });
  return started;
}

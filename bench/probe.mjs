// Loaded into a Pleat under measurement. It answers each message with what is left after a full collection,
// and with the most that any full collection has left since the message before.
import { GCProfiler } from "node:v8";

const profiler = new GCProfiler();
profiler.start();

process.on("message", () => {
  // The second collection frees the Buffers that the first found dead.
  globalThis.gc();
  globalThis.gc();
  const full = profiler.stop().statistics.filter(({ gcType }) => gcType === "MarkSweepCompact");
  profiler.start();
  const { heapUsed, arrayBuffers, rss } = process.memoryUsage();
  const peak = Math.max(...full.map(({ afterGC }) => afterGC.heapStatistics.usedHeapSize));
  process.send({ heap: heapUsed, buffers: arrayBuffers, resident: rss, peak });
});

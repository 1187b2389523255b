// Decodes into a buffer of a given size, so that no input can take more. What does not fit or is corrupt gives no bytes.
import { parentPort } from "node:worker_threads";
import { ZSTDDecoder } from "zstddec";

const decoder = new ZSTDDecoder();
await decoder.init();

parentPort?.on("message", ({ bytes, capacity }: { bytes: Uint8Array; capacity: number }) => {
  const decoded = decoder.decode(bytes, capacity);
  parentPort?.postMessage(decoded, [decoded.buffer as ArrayBuffer]);
});

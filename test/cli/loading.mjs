// Loaded with --import. It lists each module in the file $LOADED, and keeps the proxy from loading while $HOLD exists.
import { appendFileSync, existsSync } from "node:fs";
import { createRequire, register } from "node:module";
import { setTimeout as sleep } from "node:timers/promises";
import { isMainThread } from "node:worker_threads";

const { LOADED, HOLD = "" } = process.env;

if (isMainThread) {
  register(import.meta.url);
  // The hook does not see what `require` loads.
  const listRequired = () =>
    appendFileSync(LOADED, `${Object.keys(createRequire(import.meta.url).cache).join("\n")}\n`);
  process.on("exit", listRequired);
}

export async function load(url, context, next) {
  appendFileSync(LOADED, `${url}\n`);
  while (url.endsWith("/src/pleat.js") && existsSync(HOLD)) await sleep(10);
  return next(url, context);
}

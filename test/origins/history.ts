import { Caches } from "../../src/caches.js";
import { chat } from "../../src/dialects/chat/index.js";
import { RequestReader } from "../../src/request/reader.js";
import { filler, toolRound, user } from "../support/histories.js";

export const IMAGE = { type: "image_url", image_url: { url: `data:image/png;base64,${btoa("a mock-up")}` } };

/** A user message with a content part for each text or attachment. */
export const parts = (...given) =>
  user(given.map((part) => (typeof part === "string" ? { type: "text", text: part } : part)));

/** Tool rounds of 500 tokens, whose results open with `Output n.` */
export const work = (count: number, from = 0) =>
  Array.from({ length: count }, (_, n) =>
    toolRound(`call_${from + n}`, "run", {}, `Output ${from + n}. ${filler(500, from + n)}`),
  ).flat();

/** The history that Pleat reads from these messages. */
export async function read(messages) {
  const reader = new RequestReader(
    new Caches(),
    async (texts) => texts.map(() => 1),
    async () => new Map(),
    false,
  );
  return (await reader.read("tenant", chat, Buffer.from(JSON.stringify({ model: "m", messages })))).history;
}

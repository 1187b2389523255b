// Counts tokens off the event loop, since long or unusual text takes a while.
import { setImmediate } from "node:timers/promises";
import { parentPort } from "node:worker_threads";
import ranks from "js-tiktoken/ranks/o200k_base";
import { Vocabulary } from "./vocabulary.js";

const vocabulary = new Vocabulary(ranks);
/** Counting is quadratic in the length of a piece. */
const LONGEST_PIECE = 16;
/** Blank space is cheap to look up and merges into long tokens, so it is cut less. */
const LONGEST_BLANK = 64;
const SLICE = 2048;
const MEMO_ENTRIES = 200_000;

const memo = new Map<string, number>();

function countPiece(piece: string): number {
  let tokens = memo.get(piece);
  if (tokens === undefined) {
    tokens = vocabulary.count(piece);
    if (memo.size >= MEMO_ENTRIES) memo.clear();
    // A fresh string, since a slice would keep the whole message in memory.
    memo.set(Buffer.from(piece).toString(), tokens);
  }
  return tokens;
}

function countSlice(text: string): number {
  let tokens = 0;
  for (const piece of vocabulary.piecesOf(text)) {
    const step = piece.length > LONGEST_PIECE && piece.trim() === "" ? LONGEST_BLANK : LONGEST_PIECE;
    for (let at = 0; at < piece.length; at += step) tokens += countPiece(piece.slice(at, at + step));
  }
  return tokens;
}

/** Pauses between slices, so that a short job never waits for a long one. */
async function countAll(texts: string[]): Promise<number[]> {
  const counts: number[] = [];
  let since = performance.now();
  for (const text of texts) {
    let tokens = 0;
    for (let at = 0; at < text.length; at += SLICE) {
      tokens += countSlice(text.slice(at, at + SLICE));
      if (performance.now() - since < 5) continue;
      await setImmediate();
      since = performance.now();
    }
    counts.push(tokens);
  }
  return counts;
}

parentPort?.on("message", async ({ id, texts }: { id: number; texts: string[] }) => {
  parentPort?.postMessage({ id, counts: await countAll(texts) });
});

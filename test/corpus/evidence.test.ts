// The figures of docs/quality.md for chats with questions, played turn by turn.
import { fileURLToPath } from "node:url";
import { expect, test } from "vitest";
import { runCli } from "../support/pleat.js";
import { pathOf } from "./corpus.js";

const fileOf = (name: string) =>
  name.startsWith("memora-")
    ? pathOf(`../evidence/${name}`)
    : fileURLToPath(new URL(`../fixtures/chats/${name}.json`, import.meta.url));

test.each([
  ["memora-financial_analyst", 8192, 0.75, 0.85],
  // The chat ends just before a fold.
  ["memora-financial_analyst", 8700, 0.8, 0.85],
  ["memora-sales_manager", 8192, 0.75, 0.85],
  ["memora-sales_manager", 32_768, 0.92, 0.85],
  ["friends", 7700, 0.58, 0.85],
  ["friends", 32_768, 0.83, 0.85],
  ["technical", 8192, 0.8, 0.65],
  ["technical", 32_768, 0.92, 0.85],
])("%s in a window of %i has %f of its evidence in view, and is %f cacheable", async (name, window, least, cached) => {
  const { pleat, questions } = JSON.parse(
    (await runCli(["replay", fileOf(name), "--context-window", `${window}`, "--json"])).stdout,
  );
  expect(pleat.failedTurns).toBe(0);
  expect(pleat.cacheableShare).toBeGreaterThanOrEqual(cached);
  expect(questions.evidenceInView.pleat).toBeGreaterThanOrEqual(least);
});

// The figures of docs/quality.md for chats with questions, played turn by turn.
import { expect, test } from "vitest";
import { runCli } from "../support/pleat.js";
import { pathOf } from "./corpus.js";

test.each([
  ["financial_analyst", 8192, 0.75],
  ["sales_manager", 8192, 0.75],
  ["sales_manager", 32_768, 0.92],
])("Memora's %s in a window of %i has %f of its evidence in view, and stays cacheable", async (name, window, least) => {
  const file = pathOf(`../evidence/memora-${name}`);
  const { pleat, questions } = JSON.parse(
    (await runCli(["replay", file, "--context-window", `${window}`, "--json"])).stdout,
  );
  expect(pleat.failedTurns).toBe(0);
  expect(pleat.cacheableShare).toBeGreaterThanOrEqual(0.85);
  expect(questions.evidenceInView.pleat).toBeGreaterThanOrEqual(least);
});

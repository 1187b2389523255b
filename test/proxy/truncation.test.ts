import { expect, test } from "vitest";
import { exchanges, filler } from "../support/histories.js";
import { rig } from "../support/pleat.js";
import { sendJson } from "../support/upstream.js";

const WINDOW = 8000;
const RATIO = 3;

/** A turn's estimated size over its true one, just after Ollama has counted a summary prompt at `ownRatio`. */
async function estimateAfterSummary(ownRatio: number) {
  const intercept = (request, response) => {
    upstream.script.ratio = request.purpose ? ownRatio : RATIO;
    return request.path === "/api/ps" && sendJson(response, 200, { models: [{ name: "m", context_length: WINDOW }] });
  };
  const { upstream, pleat } = await rig({ window: WINDOW, known: false, script: { intercept } });
  const { say } = pleat.conversation({ messages: exchanges(8) });
  await say("And now?");
  await say(filler(150));
  await pleat.idle();
  expect(upstream.summaries()).not.toEqual([]);
  const { headers } = await say("And then?");
  return headers["x-pleat-tokens-sent"] / upstream.turns().at(-1).tokens;
}

test("a cheap summary prompt does not make a turn look smaller than it is on a server that truncates", async () => {
  expect(await estimateAfterSummary(2.2)).toBeCloseTo(1, 1);
});

test("a dear summary prompt makes Pleat more careful with that server", async () => {
  expect(await estimateAfterSummary(4)).toBeGreaterThan(1.1);
});

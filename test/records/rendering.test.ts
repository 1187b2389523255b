import { describe, expect, test } from "vitest";
import { DIALECT_NAMES } from "../support/dialects.js";
import { startPleat, tempFolder } from "../support/pleat.js";
import { runsIn } from "../support/runs.js";
import { startUpstream } from "../support/upstream.js";
import { expectRecords, labelsIn, PRUNING, playGenerated, scriptFor, WINDOW } from "./property.js";

describe.each(DIALECT_NAMES)("%s", (name) => {
  test("every recorded turn gives the bytes that the upstream received, from either process and after a restart", async () => {
    const [upstream, dataDir] = [await startUpstream(scriptFor(name)), tempFolder()];
    // One of them prunes, and the other has to find the window by a refusal.
    const pleats = [
      await startPleat({ upstream, dataDir, window: name === "ollama" ? undefined : WINDOW, config: PRUNING }),
      await startPleat({ upstream, dataDir }),
    ];
    const played = await playGenerated(name, upstream, pleats, runsIn(name, 1));
    for (const pleat of pleats) await pleat.close();
    await expectRecords(await startPleat({ upstream, dataDir }), played);
    expect(await labelsIn(pleats[0].settings)).toEqual(expect.arrayContaining(["system", "checkpoint", "tail"]));
  });
});

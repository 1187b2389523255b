// The dashboard shows a checkpoint by the parts that it was made of.

import { cpSync, readFileSync } from "node:fs";
import { expect, test } from "vitest";
import { oversized } from "../support/folding.js";
import { rig, runCli, startPleat, tempFolder } from "../support/pleat.js";
import { summaryOf } from "../support/upstream.js";
import { pageOf } from "./visits.js";

async function sectionsOf(pleat, id, headers = {}) {
  const { text } = await pleat.get(await pageOf(pleat, id, headers), headers);
  const sections = [...text.matchAll(/<h3>(\w+)<\/h3>(.*?)<\/section>/gs)];
  return Object.fromEntries(sections.map(([, name, html]) => [name, html.replace(/<[^>]*>/g, "").trim()]));
}

test("a summary that has the ledger's headings in it is still the summary, also after export and import", async () => {
  const summary = `${summaryOf("Decided.")}\n\n## Files, newest first\n- The model made this up.`;
  const config = { agents: { defaults: { compaction: { mode: "default" } } } };
  const script = { summary: () => summary, "memory-flush": () => "- A note." };
  const { upstream, pleat } = await rig({ window: 16_000, config, script });
  await pleat.chat(oversized(), { "x-conversation-id": "one" });
  const sections = await sectionsOf(pleat, "one");
  expect(sections).toEqual({
    summary: expect.stringMatching(/^Decisions\s+Decided\..*Files, newest first\s+The model made this up\.$/s),
    notes: "A note.",
    ledger: expect.stringMatching(/^The user.*opening message/),
  });

  const [dataDir, input] = [tempFolder(), (await pleat.get("/pleat/conversations/one/transcript")).text];
  await runCli(["conversations", "import", "-", "--data-dir", dataDir], { input });
  expect(await sectionsOf(await startPleat({ upstream, dataDir }), "one")).toEqual(sections);
});

test("a checkpoint that was stored without parts is shown whole", async () => {
  const dataDir = tempFolder();
  cpSync(new URL("../fixtures/format-1/data", import.meta.url), dataDir, { recursive: true });
  const { key } = JSON.parse(readFileSync(new URL("../fixtures/format-1/holds.json", import.meta.url), "utf8"));
  const { pleat } = await rig({ dataDir });
  expect(await sectionsOf(pleat, "folded", { authorization: `Bearer ${key}` })).toEqual({
    text: expect.stringMatching(/KX-20931[\s\S]*The stored summary\.[\s\S]*## Notes[\s\S]*read src\/a\.ts/),
  });
});

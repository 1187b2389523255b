// Every credential here is made up.
import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { partOf, viewAfterFolding, viewIn } from "../support/folding.js";
import { assistant, exchanges, toolRound, user } from "../support/histories.js";
import { rig, startPleat } from "../support/pleat.js";
import { sendJson, startUpstream } from "../support/upstream.js";

const [SEEN, TYPED] = ["n0tARealPassw0rd", "Zq81mXv04LpT7cRw92KdYe35"];
const ENV = `ZEPPELIN_HOST=db7.internal\nZEPPELIN_PASSWORD=${SEEN}\n`;
const OPENING = [
  user(`Get the app running. Our API key is ${TYPED}.`),
  ...toolRound("a", "read", { path: ".env" }, ENV),
  ...toolRound("b", "bash", { command: `mysql -p${SEEN}` }, `Error: ${SEEN} was refused`),
  assistant(`The zeppelin database turns down ${SEEN}.`),
];
const long = (count = 70) => [...OPENING, ...exchanges(count), user("And now?")];
const sentTo = (upstream) => JSON.stringify(upstream.requests.map(({ body }) => body));

test.each([
  ["a tool's result", OPENING],
  [
    "a result in a user message",
    [OPENING[0], assistant("Reading."), user(`<tool_result>${ENV}</tool_result>`), OPENING[5]],
  ],
])("a credential in %s is in no checkpoint or quote, and neither are its echoes", async (_, opening) => {
  const view = await viewAfterFolding(opening, { question: "What about the zeppelin database?" });
  expect(view).not.toContain(SEEN);
  expect(partOf(view, "recalled")).toContain("turns down [redacted]");
  expect(partOf(view, "Identifiers")).toContain("db7.internal");
});

test("what the person typed stays in their own words, and only there", async () => {
  const view = await viewAfterFolding(OPENING);
  expect(partOf(view, "user-task")).toContain(TYPED);
  expect(view.split(TYPED)).toHaveLength(2);

  const pasted = await viewAfterFolding([
    user("Hello."),
    assistant("Hello."),
    user(`\`\`\`\nAPI_KEY=${TYPED}\n\`\`\``),
    assistant("Seen."),
  ]);
  expect(partOf(pasted, "Identifiers")).not.toContain(TYPED);
});

test("the tail keeps its credentials", async () => {
  const { upstream, pleat } = await rig({ window: 16_000 });
  const tail = toolRound("z", "read", { path: ".env" }, ENV);
  expect((await pleat.chat([...long(), ...tail])).action).toBe("compacted");
  expect(upstream.turns().at(-1).body.messages.slice(-2)).toEqual(tail);
});

test("a credential in the model's summary or notes reaches no checkpoint and no memory file", async () => {
  const said = `The zeppelin database turns down ${SEEN}`;
  const script = {
    summary: () => `## Decisions\n- ${said}\n## Open TODOs\n- Get the app running`,
    "memory-flush": () => `- ${said}`,
  };
  const { upstream, pleat } = await rig({ window: 16_000, script });
  await pleat.chat(long());
  await pleat.idle();
  const files = readdirSync(join(pleat.dataDir, "memory"), { recursive: true }).filter((name) => name.endsWith(".md"));
  const notes = files.map((name) => readFileSync(join(pleat.dataDir, "memory", name), "utf8")).join();
  for (const text of [partOf(viewIn(upstream), "Decisions"), notes]) expect(text).toContain("turns down [redacted]");
  expect(viewIn(upstream) + notes).not.toContain(SEEN);
});

async function withOther(defaults, script = {}) {
  const [main, other] = [await startUpstream({ window: 16_000, ...script }), await startUpstream()];
  const providers = { other: { baseUrl: other.url, apiKey: "none", models: [{ id: "small" }] } };
  const config = { models: { providers }, agents: { defaults } };
  return { other, pleat: await startPleat({ upstream: main, window: 16_000, config }) };
}

const DOWN = { intercept: ({ purpose }, response) => purpose && sendJson(response, 503, {}) };

test.each([
  ["summary model", { compaction: { model: "other/small" } }, {}],
  ["fallback", { model: { primary: "m", fallbacks: ["other/small"] } }, DOWN],
  ["model for notes", { compaction: { memoryFlush: { model: "other/small" } } }, {}],
])("a %s on another upstream gets no credential, not even the person's", async (_, defaults, script) => {
  const { other, pleat } = await withOther(defaults, script);
  await pleat.chat(long());
  expect(sentTo(other)).toContain("Our API key is [redacted]");
  expect(sentTo(other)).not.toMatch(new RegExp(`${SEEN}|${TYPED}`));
});

test("nor does it get one in the focus of a manual compaction", async () => {
  const { other, pleat } = await withOther({ compaction: { model: "other/small" } });
  await pleat.chat([...OPENING, ...exchanges(40), user(`/compact why ${SEEN} fails`)]);
  expect(sentTo(other)).toContain("why [redacted] fails");
});

test("a credential that is recognised only later leaves the previous summary", async () => {
  const summary = () => `## Decisions\n- The garden window river opens with ${SEEN}\n## Open TODOs\n- None`;
  const { upstream, pleat } = await rig({ window: 16_000, script: { summary } });
  const first = [user(`Open it with ${SEEN}.`), assistant("Done."), ...exchanges(70), user("And now?")];
  await pleat.chat(first);
  await pleat.idle();
  const earlier = upstream.summaries().length;
  await pleat.chat([
    ...first,
    ...toolRound("a", "read", { path: ".env" }, ENV),
    assistant("Read."),
    ...exchanges(70, 200, 1),
    user("Go on."),
  ]);
  const later = JSON.stringify(
    upstream
      .summaries()
      .slice(earlier)
      .map(({ body }) => body),
  );
  expect(later).toContain("opens with [redacted]");
  expect(later).not.toContain(SEEN);
});

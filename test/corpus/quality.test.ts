// The figures of docs/quality.md that rest on public conversations.
import { expect, test } from "vitest";
import { FACTS, RULES } from "../quality/material.js";
import { textOf } from "../support/chat-protocol.js";
import { user } from "../support/histories.js";
import { rig, runCli } from "../support/pleat.js";
import { EMPTY_HEADINGS } from "../support/upstream.js";
import { conversation, names, pathOf, turnsOf } from "./corpus.js";

async function scoreOf(name: string, window: number) {
  const { stdout } = await runCli(["replay", pathOf(name), "--context-window", `${window}`, "--json"]);
  return JSON.parse(stdout).pleat;
}

test("coding-pi-refactor at 32k keeps 99% of its identifiers and 85% of its prefix, and its summaries come from the cache", async () => {
  const { identifiers, cacheableShare, failedTurns, summaryTokens, summaryTokensCached } = await scoreOf(
    "coding-pi-refactor",
    32_000,
  );
  expect(failedTurns).toBe(0);
  expect(identifiers.share).toBeGreaterThanOrEqual(0.99);
  expect(cacheableShare).toBeGreaterThanOrEqual(0.85);
  expect(summaryTokensCached / summaryTokens).toBeGreaterThanOrEqual(0.8);
});

test("coding-pi-refactor at 8k keeps 85% of its identifiers", async () => {
  expect((await scoreOf("coding-pi-refactor", 8000)).identifiers.share).toBeGreaterThanOrEqual(0.85);
});

test("the airline conversations at 7k keep 98% of their identifiers", async () => {
  const scores = await Promise.all(names.filter((name) => name.includes("airline")).map((name) => scoreOf(name, 7000)));
  const sum = (key) => scores.reduce((total, { identifiers }) => total + identifiers[key], 0);
  expect(sum("kept") / sum("needed")).toBeGreaterThanOrEqual(0.98);
});

test("rules and facts hold their place in a recorded chat that is full of its own", async () => {
  const { messages } = conversation("chat-memorycode-340");
  const asked = messages.flatMap(({ role }, at) => (role === "user" ? [at] : []));
  const plant = (at, text) => messages.splice(at, 1, user(`${textOf(messages[at])} ${text}`));
  for (const [n, rule] of RULES.English.entries()) plant(asked[1 + n], rule);
  for (const [n, [fact]] of FACTS.entries()) plant(asked[20 + n * 25], fact);

  const { upstream, pleat } = await rig({ window: 16_000, script: { summary: () => EMPTY_HEADINGS } });
  for (const { history } of [...turnsOf(messages)].filter((_, at) => at % 8 === 0)) await pleat.chat(history);
  const viewFor = async (question) => {
    await pleat.chat([...messages, user(question)]);
    return upstream.turns().at(-1).body.messages.map(textOf).join("\n");
  };
  const last = await viewFor("What next?");
  const rules = RULES.English.filter((rule) => last.includes(rule));
  const facts = [];
  for (const [, question, answer] of FACTS) if ((await viewFor(question)).includes(answer)) facts.push(answer);
  console.log(`rules kept: ${rules.length} of 12; facts in view: ${facts.length} of 20`);
  expect(rules.length).toBeGreaterThanOrEqual(11);
  expect(facts.length).toBeGreaterThanOrEqual(18);
});

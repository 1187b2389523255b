import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { assistant, exchanges, system, toolRound, user } from "../support/histories.js";
import { runCli, tempFolder } from "../support/pleat.js";
import { THOROUGH } from "../support/runs.js";
import { startUpstream } from "../support/upstream.js";

const MESSAGES = [
  system("Be brief."),
  user("Hello."),
  assistant("Hello."),
  user("My order is KX-20931."),
  assistant("Noted."),
  ...exchanges(40),
  user("Cancel my order."),
  ...toolRound("a", "cancel", { order: "KX-20931" }, "Done."),
  assistant("Cancelled."),
];

function replay(content: string, flags = [], env = {}) {
  const file = join(tempFolder(), "chat.json");
  writeFileSync(file, content);
  return runCli(["replay", file, "--context-window", "4000", ...flags], { env });
}

const envFor = (upstream) => ({ PLEAT_UPSTREAM: upstream.url, PLEAT_API_KEY: "sk-replay" });

const scoreOf = async (content, flags = [], env = {}) =>
  JSON.parse((await replay(content, ["--json", ...flags], env)).stdout);

test("the scorecard sets Pleat beside no proxy and dropping the oldest messages, in any form of the file", async () => {
  const card = await scoreOf(JSON.stringify(MESSAGES));
  expect(card).toMatchObject({
    turns: 44,
    pleat: { failedTurns: 0, identifiers: { needed: 1, kept: 1 } },
    noProxy: { identifiers: { kept: 0 }, summaryTokens: 0 },
    dropOldest: { failedTurns: 0, identifiers: { kept: 0 } },
  });
  expect(card.noProxy.failedTurns).toBeGreaterThan(15);
  expect(card.pleat.summaryTokens).toBeGreaterThan(4000);
  expect(card.pleat.summaryTokensCached).toBeGreaterThan(card.pleat.summaryTokens / 2);
  expect(card.dropOldest.cacheableShare).toBeGreaterThan(0.8);
  const lines = `\uFEFF${MESSAGES.map((message) => JSON.stringify(message)).join("\r\n")}\r\n\r\n`;
  expect(await scoreOf(lines)).toEqual(card);
});

test("a person gets a progress bar and a table, and the environment's upstream gets nothing", async () => {
  const upstream = await startUpstream({ window: 4000 });
  const file = JSON.stringify({ messages: MESSAGES }, null, 2);
  const { stdout, stderr } = await replay(file, ["--model", "small"], envFor(upstream));
  expect(upstream.requests).toEqual([]);
  expect(stderr).toContain("█ turn 44 of 44");
  expect(stdout).toMatch(
    /Pleat +No proxy +Drop the oldest in batches\nFailed turns +0 +\d+ +0\nIdentifiers kept, of 1 +100.0% +0.0% +0.0%/,
  );
});

test.each(THOROUGH ? [4000, 16_000, 64_000] : [4000])(
  "no turn waits in a window of %i when each adds 2 percent and a summary call lasts two",
  async (window) => {
    const card = await scoreOf(JSON.stringify(exchanges(150, window * 0.02 - 14)), ["--context-window", `${window}`]);
    expect(card.compactions).toBeGreaterThan(4);
    expect(card.pleat.turnsWaited).toBe(0);
  },
);

test("turns do wait when each adds a fifth of the window", async () => {
  expect((await scoreOf(JSON.stringify(exchanges(15, 800)))).pleat.turnsWaited).toBeGreaterThan(0);
});

test("--upstream brings in a real model, and it gets only the summaries", async () => {
  const upstream = await startUpstream({ window: 4000 });
  const card = await scoreOf(
    JSON.stringify(MESSAGES),
    ["--upstream", upstream.url, "--model", "small"],
    envFor(upstream),
  );
  expect([card.summariser, card.degradedTurns, upstream.turns()]).toEqual(["small", 0, []]);
  expect(upstream.summaries()[0]).toMatchObject({
    body: { model: "small" },
    headers: { authorization: "Bearer sk-replay" },
  });
});

test("a sweep gives each budget's scorecard, as --context-budget does, beside none", async () => {
  const [file, window] = [JSON.stringify(MESSAGES), ["--context-window", "8192"]];
  const { sweep } = await scoreOf(file, [...window, "--budgets", "2000, 4000,2000"]);
  expect(sweep.map(({ contextBudget }) => contextBudget)).toEqual([null, 4000, 2000]);
  for (const [larger, smaller] of [sweep.slice(0, 2), sweep.slice(1)]) {
    expect(smaller.compactions).toBeGreaterThan(larger.compactions);
    for (const way of ["pleat", "dropOldest"]) expect(smaller[way].tokensSent).toBeLessThan(larger[way].tokensSent);
    expect(smaller.noProxy).toEqual(larger.noProxy);
  }
  expect(await scoreOf(file, [...window, "--context-budget", "4000"])).toEqual(sweep[1]);
});

test("a sweep picks budgets under the window, adds the one that is set, and shows the evidence in view", async () => {
  const questions = [
    { question: "Which order is mine?", answer: "KX-20931", evidence: [{ index: 3, sentence: "KX-20931" }] },
  ];
  const file = JSON.stringify({ messages: MESSAGES.slice(0, -4), questions });
  const { stdout } = await replay(file, ["--sweep"], { PLEAT_CONTEXT_BUDGET: "3000" });
  const [, pleat, dropping] = stdout.split("\n\n").map((block) => block.split("\n").map((line) => line.trim()));
  expect(pleat[1]).toMatch(/^Budget +Cost +Identifiers kept +Evidence in view +Cacheable +Compactions/);
  expect(pleat.slice(2).map((line) => line.split(" ")[0])).toEqual(["none", "3,000", "2,000", "1,024"]);
  expect(pleat[3]).toMatch(/\$0\.\d+ +- +100\.0% /);
  expect(dropping[3]).toMatch(/\$0\.\d+ +- +0\.0% /);
});

test.each([
  ["--budgets 2,000", "whole numbers of tokens"],
  ["--budgets 2000,500", "The least is 1024"],
  ["--budgets 4000", "changes nothing in a window of 4000"],
  [`--budgets ${Array(13).fill(2000)}`, "at most 12"],
  ["--context-budget 9000", "changes nothing in a window of 4000"],
  ["--sweep --context-window 1500", "A window of 1500 tokens is too small"],
  ["--sweep --upstream http://127.0.0.1:1/v1", "takes no --upstream"],
])("%s is refused with its cause", async (flags, cause) => {
  const outcome = await replay(JSON.stringify(MESSAGES), flags.split(" "));
  expect(outcome).toMatchObject({ code: 1, stdout: "", stderr: expect.stringContaining(cause) });
});

test.each([
  ['{"role":"user","content":"Hi"}\n{"role":"assistant"', "line 2 is not a JSON object"],
  ['[\n{"role":"user","content":"Hi"},\n{"role" "assistant"}]', "not valid JSON in line 3"],
  ['[{"from":"human","value":"Hi"}]', 'message 1 is not a message with a known "role"'],
  ['{"messages":[{"role":"user","content":"Hi"},]}', "not valid JSON"],
  ['{"messages":[]}\n{"messages":[]}', "2 conversations, one a line"],
  ["", "holds no messages"],
  ['[{"role":"user","content":"Hi"}]', "no turn to play"],
])("the file %j is refused with its cause", async (content, cause) => {
  expect(await replay(content)).toMatchObject({ code: 1, stdout: "", stderr: expect.stringContaining(cause) });
});

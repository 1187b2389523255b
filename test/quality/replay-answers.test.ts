import { spawn } from "node:child_process";
import { once } from "node:events";
import { appendFileSync, readdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { expect, onTestFinished, test } from "vitest";
import { textOf } from "../support/chat-protocol.js";
import { assistant, exchanges, system, user } from "../support/histories.js";
import { configWith, runCli, tempFolder } from "../support/pleat.js";
import { sendJson, startUpstream } from "../support/upstream.js";

const CLI = fileURLToPath(new URL("../../dist/src/cli/main.js", import.meta.url));
const FACTS = [
  ["My locker number is 4471.", "What is my locker number?", "4471"],
  ["My dentist is called Okonkwo.", "What is my dentist called?", "Okonkwo"],
  ["My bicycle is a Brompton.", "Which bicycle is mine?", "Brompton"],
];
const said = (nth: number) => [user(FACTS[nth][0]), assistant("Noted.")];
const MESSAGES = [system("Be kind."), ...said(0), ...said(1), ...exchanges(40), ...said(2)];
const QUESTIONS = FACTS.map(([sentence, question, answer]) => ({
  question,
  answer,
  evidence: [{ index: MESSAGES.findIndex(({ content }) => content === sentence), sentence }],
}));

const promptOf = ({ body }) => body.messages.map(textOf).join("\n");

/** A view that leaves a few tokens too little for the cap is sent again with a smaller one, and counts once. */
const questionsTo = (upstream) => upstream.turns().filter(({ overflowed }) => !overflowed);

/** A model that knows what its prompt says, and nothing else. */
function reply(request) {
  const prompt = promptOf(request);
  const known = FACTS.find(([sentence, question]) => prompt.endsWith(question) && prompt.includes(sentence));
  return known ? `It is ${known[2]}.` : "I do not know.";
}

async function rig(script = {}) {
  const upstream = await startUpstream({ window: 4000, alternation: true, reply, ...script });
  const cwd = tempFolder();
  const write = (file = {}) =>
    writeFileSync(join(cwd, "chat.json"), JSON.stringify({ messages: MESSAGES, questions: QUESTIONS, ...file }));
  write();
  const offline = ["replay", "chat.json", "--context-window", "4000"];
  const args = [...offline, "--upstream", upstream.url, "--model", "small"];
  const run = (...flags) => runCli([...args, ...flags], { cwd, env: { PLEAT_API_KEY: "sk-replay" } });
  const json = async (...flags) => JSON.parse((await run("--json", ...flags)).stdout);
  const paid = () => upstream.requests.filter(({ answered }) => answered).map(({ raw }) => raw.toString());
  return { upstream, cwd, write, offline, args, run, json, paid };
}

const refusing = (status: number, when) => (request, response) =>
  request.body?.messages &&
  when(request) &&
  sendJson(response, status, { error: { message: "Not today." } }, { "retry-after": "0" });

test("without --upstream, the share of evidence in view is given for Pleat and for dropping the oldest", async () => {
  const { cwd, offline } = await rig();
  expect((await runCli(offline, { cwd })).stdout).toMatch(/Evidence in view, 3 questions +100.0% +- +33.3%/);
  expect(readdirSync(cwd)).toEqual(["chat.json"]);
});

test("the model answers each question in three ways, and each way has its accuracy and cost", async () => {
  const { upstream, run, json } = await rig();
  const { stdout, stderr, code } = await run();
  expect(code).toBe(0);
  expect(stdout).toMatch(/Only the evidence\nRight answers, of 3 +3 +1 +3\nAccuracy +100.0% +33.3% +100.0%/);
  expect(stderr).toContain("Pleat: answer 3 of 3");
  expect(stderr).not.toContain("words alone");

  const turns = questionsTo(upstream);
  expect([turns.length, upstream.faults()]).toEqual([9, []]);
  expect(turns[0]).toMatchObject({ body: { model: "small" }, headers: { authorization: "Bearer sk-replay" } });
  expect(new Set(turns.map(({ body }) => body.messages[0].content)).size).toBe(1);
  // Calls in a row begin alike, for the server's cache.
  expect(new Set(turns.slice(3, 6).map(({ body }) => JSON.stringify(body.messages.slice(0, -1)))).size).toBe(1);
  expect(promptOf(turns[8])).toContain("Summary number");

  const { answers } = await json();
  const read = turns.slice(0, 3).reduce((sum, { tokens }) => sum + tokens, 0);
  expect(answers.evidenceOnly.tokens.read).toBe(read);
  expect(answers.evidenceOnly.cost).toBeCloseTo((read + 4 * answers.evidenceOnly.tokens.written) / 1e6, 9);
  expect(answers.summaryCost).toBeGreaterThan(0);
  expect(answers.results[0]).toMatchObject({ number: 1, pleat: { reply: "It is 4471." }, dropOldest: { score: 0 } });
});

test("the config's embedding model is called with --upstream, and never without", async () => {
  const { upstream, cwd, offline, run } = await rig();
  const models = { providers: { near: { baseUrl: upstream.url } } };
  writeFileSync(join(cwd, "openclaw.json"), JSON.stringify({ models, pleat: { embeddingModel: "near/mini" } }));
  expect([(await runCli(offline, { cwd })).code, upstream.requests]).toEqual([0, []]);
  const { code, stderr } = await run();
  expect(upstream.requests.map(({ path }) => path)).toContain("/v1/embeddings");
  // This upstream serves none, and figures by words alone must not pass for those by meaning.
  expect([code, stderr]).toEqual([0, expect.stringMatching(/embedding model .* went by words alone/)]);
});

test("a file that ends with the user's message is asked in turns that a strict template takes", async () => {
  const { upstream, write, run } = await rig();
  write({ messages: [...MESSAGES, user("Bye.")] });
  expect([(await run("--mock-summaries")).code, upstream.faults()]).toEqual([0, []]);
  expect(promptOf(upstream.turns().at(-1))).toContain("Bye.");
});

test("a larger sample pays only for its new questions, and --mock-summaries for no summary", async () => {
  const { upstream, json } = await rig();
  expect((await json("--mock-summaries", "--questions", "1")).answers.graded).toBe(1);
  expect(questionsTo(upstream)).toHaveLength(3);
  expect(await json("--mock-summaries")).toMatchObject({ summariser: null, answers: { graded: 3, summaryCost: 0 } });
  expect([questionsTo(upstream).length, upstream.summaries(), upstream.flushes()]).toEqual([9, [], []]);
});

test.each([
  ["SIGINT", "summary", 2],
  ["SIGKILL", undefined, 8],
])("after %s, nothing that was finished is paid for again", async (signal, purpose, ordinal) => {
  const { upstream, cwd, args, json, paid } = await rig({ ratio: 1.1 });
  const temporary = tempFolder();
  const child = spawn(process.execPath, [CLI, ...args], {
    cwd,
    env: { HOME: cwd, TMPDIR: temporary },
    stdio: "ignore",
  });
  onTestFinished(() => void child.kill("SIGKILL"));
  upstream.script.intercept = (request) =>
    request.body?.messages && request.purpose === purpose && request.ordinal === ordinal && child.kill(signal);
  expect((await once(child, "exit"))[0]).toBe(signal === "SIGINT" ? 130 : null);
  expect(readdirSync(temporary)).toEqual([]);
  const folder = join(cwd, ".pleat", "replay");
  appendFileSync(join(folder, readdirSync(folder)[0]), '\n{"key":"cut sho');

  expect((await json()).answers).toMatchObject({ graded: 3, pleat: { right: 3 } });
  const calls = paid();
  expect([new Set(calls).size, upstream.turns().filter(({ answered }) => answered).length]).toEqual([calls.length, 9]);
  await json();
  expect(paid()).toEqual(calls);
});

test("a run with another conversation, model, window or config shares nothing", async () => {
  const { upstream, cwd, write, run } = await rig();
  const callsFor = async (...flags) => {
    upstream.requests.length = 0;
    await run("--mock-summaries", "--questions", "1", ...flags);
    return questionsTo(upstream).length;
  };
  expect([await callsFor(), await callsFor()]).toEqual([3, 0]);
  expect([await callsFor("--model", "large"), await callsFor("--context-window", "3900")]).toEqual([3, 3]);
  writeFileSync(join(cwd, "other.json"), JSON.stringify(configWith({}, { recall: false })));
  expect(await callsFor("--config", "other.json")).toBe(3);
  write({ messages: [...MESSAGES, ...exchanges(1)] });
  expect(await callsFor()).toBe(3);
});

test.each([
  ["is refused", { intercept: refusing(400, (request) => request.ordinal === 4) }, "status 400: Not today."],
  ["has no text", { reply: (request) => (request.ordinal === 4 ? "<think>Hm.</think>" : reply(request)) }, "no text"],
])("a question whose call %s is graded in no column, and the next run asks it again", async (_how, script, cause) => {
  const { upstream, run, json } = await rig(script);
  const { stdout, stderr, code } = await run("--mock-summaries");
  expect([code, stderr]).toEqual([1, expect.stringContaining(cause)]);
  expect(stdout).toMatch(/Right answers, of 2 +2 +\d +2\n.*Failed calls +0 +1 +0.*a call failed: 1 question/s);
  expect((await json("--mock-summaries")).answers.graded).toBe(3);
  expect(questionsTo(upstream)).toHaveLength(10);
});

test("a busy upstream is asked again, and one that keeps failing stops the run", async () => {
  const { upstream, run } = await rig({ intercept: refusing(503, ({ ordinal }) => ordinal === 1 || ordinal > 4) });
  const { stdout, stderr, code } = await run();
  expect([code, stdout]).toEqual([1, ""]);
  expect(stderr).not.toContain("failed (Only the evidence)");
  expect(stderr).toContain("keeps failing: status 503: Not today.");
  expect(upstream.summaries()).toEqual([]);
});

test("a failed summary stops the run, so that no answer rests on a digest", async () => {
  const { upstream, run, json, paid } = await rig({
    intercept: refusing(401, ({ purpose, ordinal }) => purpose === "summary" && ordinal > 1),
  });
  expect(await run()).toMatchObject({ code: 1, stderr: expect.stringContaining("summary call failed: status 401") });
  upstream.script.intercept = () => false;
  expect(await json()).toMatchObject({ degradedTurns: 0, answers: { graded: 3 } });
  expect(new Set(paid()).size).toBe(paid().length);
});

test("a model that takes no temperature and no max_tokens is asked without them", async () => {
  const intercept = ({ body }, response) => {
    const field = ["max_tokens", "temperature"].find((name) => body?.[name] !== undefined);
    const message = `Unsupported parameter: '${field}'.${field === "max_tokens" ? " Use 'max_completion_tokens'." : ""}`;
    return field && sendJson(response, 400, { error: { message } });
  };
  expect((await (await rig({ intercept })).json("--mock-summaries")).answers.graded).toBe(3);
});

test("a server that would cut the prompts is found out before any call", async () => {
  const { upstream, run } = await rig({ ollama: true, window: 2048 });
  expect(await run()).toMatchObject({ code: 1, stderr: expect.stringContaining("Pass --context-window 2048") });
  expect(upstream.turns()).toEqual([]);
});

test("a prompt that the server did cut is a failed call", async () => {
  const { upstream, run } = await rig({ ollama: true });
  const shortened = { choices: [{ message: { content: "No idea." } }], usage: { prompt_tokens: 900 } };
  upstream.script.intercept = ({ body }, response) => body?.messages?.length > 2 && sendJson(response, 200, shortened);
  expect(await run()).toMatchObject({ code: 1, stderr: expect.stringContaining("read only 900 of about") });
});

const [FIRST] = QUESTIONS;
const evidence = (given) => [{ ...FIRST, evidence: [{ ...FIRST.evidence[0], ...given }] }];

test.each([
  [{ a: FIRST }, '"questions" must be a list'],
  [["Why?"], "questions[0] must be an object"],
  [[FIRST, { ...FIRST, answer: undefined }], "questions[1].answer is missing"],
  [[{ ...FIRST, answer: " ; " }], "questions[0].answer has no word or figure"],
  [[{ ...FIRST, question: " " }], "questions[0].question is empty"],
  [evidence({ index: "1" }), "questions[0].evidence[0].index must be a whole number"],
  [evidence({ index: 2 }), 'messages[2] does not hold "My locker number is 4471.". The sentence is in messages[1]'],
  [evidence({ index: 900, sentence: "Never said." }), "the last message is messages[86]. No message has"],
])("the questions %j are refused with their cause, before any call", async (questions, cause) => {
  const { upstream, write, run } = await rig();
  write({ questions });
  expect(await run()).toMatchObject({ code: 1, stdout: "", stderr: expect.stringContaining(cause) });
  expect(upstream.requests).toEqual([]);
});

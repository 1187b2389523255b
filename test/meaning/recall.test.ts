// Vectors are made once, in the background, and a turn never depends on them.
import { join } from "node:path";
import { expect, test } from "vitest";
import { eventually, stopClock } from "../support/clock.js";
import { assistant, exchanges, gate, user } from "../support/histories.js";
import { runCli, tempFolder } from "../support/pleat.js";
import { sendJson } from "../support/upstream.js";
import { BY_WORDS, FACT, folded, meaningRig, NAMED, QUESTION, serveEmbeddings } from "./rig.js";

const metricsOf = async (pleat) => (await pleat.get("/metrics")).text;
const warnings = (pleat) => pleat.logs.filter(({ msg }) => /embedding/.test(msg));
const refuse = (response, status = 400) => sendJson(response, status, { error: { message: `No: ${FACT}` } });

test("a passage that shares no word with the question is quoted, but only with an embedding model", async () => {
  const { pleat, start } = await meaningRig();
  await pleat.fold();
  expect(await pleat.recalled()).toContain(FACT);
  expect(await metricsOf(pleat)).toMatch(/meaning_searches_total{by="meaning"} [1-9]/);

  const plain = await start({ settings: { embeddingModel: undefined } });
  await plain.fold();
  expect(await plain.recalled()).not.toContain(FACT);
});

test.each([{ recall: false }, { observeOnly: true }])("with %j, no turn has anything embedded", async (settings) => {
  const { pleat, embedder } = await meaningRig({ settings, script: { window: 100_000 } });
  await pleat.fold();
  await pleat.recalled();
  expect(embedder.requests.length).toBe(0);
});

test("vectors are begun with a checkpoint, before any question needs them", async () => {
  const { pleat, embedder } = await meaningRig();
  await pleat.fold(folded().slice(0, 20));
  expect(embedder.calls()).toEqual([]);
  await pleat.chat([...folded().slice(0, 20), user("/compact")], NAMED);
  await pleat.idle();
  expect(embedder.texts()).toContain(FACT);
});

test("no text is embedded twice: not after a restart, from a backup, or on a branch under another id", async () => {
  const { pleat, embedder, start } = await meaningRig();
  await pleat.fold();
  await pleat.recalled();
  await pleat.idle();
  const [made, copy] = [embedder.texts(), tempFolder()];
  expect(new Set(made).size).toBe(made.length);
  await runCli(["backup", join(copy, "pleat.db"), "--data-dir", pleat.dataDir]);
  await pleat.close();

  for (const [dataDir, id] of [
    [pleat.dataDir, "c"],
    [copy, "branch"],
  ]) {
    const [again, headers] = [await start({ dataDir }), { "x-conversation-id": id }];
    await again.fold(folded(), headers);
    expect(await again.recalled("Any dog?", folded(), headers)).toContain(FACT);
  }
  expect(embedder.texts().slice(made.length)).toEqual(["Any dog?", "Any dog?"]);
});

test("two processes on one store share the work", async () => {
  const { pleat, embedder, start } = await meaningRig();
  const [other, held] = [await start({ dataDir: pleat.dataDir }), gate()];
  embedder.before = ({ body }) => body.input.length > 1 && held.opened;
  await pleat.chat([...folded(), user("And now?")], NAMED);
  await other.recalled();
  held.open();
  await Promise.all([pleat.idle(), other.idle()]);
  expect(new Set(embedder.texts()).size).toBe(embedder.texts().length);
  for (const own of [pleat, other]) expect(await own.recalled("Any dog?")).toContain(FACT);
});

test("the questions of earlier turns are not embedded after the fact", async () => {
  const { pleat, embedder } = await meaningRig();
  await pleat.fold();
  const history = [...folded(), user("And now?"), assistant("OK."), user("Earlier?"), assistant("OK."), user(QUESTION)];
  await pleat.chat(history, NAMED);
  await pleat.idle();
  expect(embedder.texts()).toContain(QUESTION);
  expect(embedder.texts()).not.toContain("Earlier?");
});

test.each([
  ["another name", { embeddingModel: "vectors/other" }, 8],
  ["the same name, and another size", {}, 12],
])("a model with %s gets vectors of its own", async (_, settings, dimensions) => {
  const { pleat, embedder, start } = await meaningRig();
  await pleat.fold();
  await pleat.close();
  embedder.dimensions = dimensions;
  const again = await start({ dataDir: pleat.dataDir, settings });
  for (const question of ["One?", "Two?"]) await again.recalled(question).then(again.idle);
  expect(await again.recalled()).toContain(FACT);
  expect(embedder.texts().filter((text) => text === FACT)).toHaveLength(2);
});

test("a server's limit on a batch is found, and then kept", async () => {
  const { pleat, embedder } = await meaningRig();
  embedder.before = ({ body }, response) => body.input.length > 10 && refuse(response, 413);
  await pleat.fold();
  expect(await pleat.recalled()).toContain(FACT);
  expect(embedder.calls().filter(({ answered }) => !answered)).toHaveLength(2);
});

test("a text that is too long is shortened, and one that is never taken holds up no other", async () => {
  const { pleat, embedder } = await meaningRig();
  const history = [...folded().slice(0, 4), user("Forbidden."), assistant("OK!"), ...folded().slice(4)];
  const isRefused = (text) => text.length > 500 || text === "Forbidden.";
  embedder.before = ({ body }, response) => body.input.some(isRefused) && refuse(response, 500);
  await pleat.fold(history);
  const refused = embedder.texts().filter((text) => text === "Forbidden.").length;
  expect(await pleat.recalled(`Which dog${", hm".repeat(200)}?`, history)).toContain(FACT);
  await pleat.idle();
  expect(embedder.texts().filter((text) => text === "Forbidden.")).toHaveLength(refused);
  expect(warnings(pleat)).toEqual([]);
});

const vectors = (embedding) => (request, response) =>
  sendJson(response, 200, { data: request.body.input.map((_, index) => ({ index, embedding: embedding(index) })) });

test.each([
  ["hangs up", (_, response) => response.destroy(), "UND_ERR_SOCKET"],
  ["refuses everything", (_, response) => refuse(response), "status 400"],
  ["is overloaded", (_, response) => refuse(response, 503), "status 503"],
  ["redirects", (_, response) => sendJson(response, 307, {}, { location: "/v2/embeddings" }), "status 307"],
  ["sends a page", (_, response) => sendJson(response, 200, `<p>${FACT}</p>`), "not embeddings"],
  ["sends too few", (_, response) => sendJson(response, 200, { data: [] }), "not embeddings"],
  ["sends nulls", vectors(() => [1, null]), "not embeddings"],
  ["sends zeros", vectors(() => [0, 0]), "not embeddings"],
])("where the endpoint %s, words do, and it is left alone for a while", async (_, before, cause) => {
  const { pleat, embedder } = await meaningRig();
  const advance = stopClock();
  embedder.before = before;
  await pleat.fold();
  const calls = embedder.calls().length;
  expect(await pleat.recalled(BY_WORDS)).toContain(FACT);
  await pleat.idle();
  expect(calls).toBeLessThan(5);
  expect(embedder.calls()).toHaveLength(calls);
  expect(warnings(pleat).filter((line) => line.cause)).toMatchObject([{ cause, upstream: "vectors" }]);
  expect(JSON.stringify(pleat.logs)).not.toContain("Biscuit");
  expect(await metricsOf(pleat)).toMatch(/calls_total{outcome="failed"} [12]\n[\s\S]*searches_total{by="words"} 2/);

  embedder.before = () => false;
  advance(5000);
  await pleat.recalled("Back?").then(pleat.idle);
  expect(await pleat.recalled()).toContain(FACT);
});

test("the rest doubles with each failure, and is as long as Retry-After asks", async () => {
  const { pleat, embedder } = await meaningRig();
  const advance = stopClock();
  for (const [n, after] of ["0", "0", "90"].entries()) {
    embedder.before = (_, response) => sendJson(response, 429, {}, { "retry-after": after });
    await (n === 0 ? pleat.fold() : pleat.recalled(`Try ${n}?`).then(pleat.idle));
    advance(20_000);
  }
  expect(warnings(pleat).flatMap(({ restMs }) => restMs ?? [])).toEqual([5000, 10_000, 90_000]);
});

test("only one turn waits for an endpoint that hangs, and turns wait again once it answers in time", async () => {
  const { pleat, embedder, wait } = await meaningRig();
  await pleat.fold();
  const [held, usual] = [gate(), wait.ms];
  wait.ms = 1;
  embedder.before = () => held.opened;
  expect(await pleat.recalled(BY_WORDS)).toContain(FACT);
  expect(warnings(pleat)).toMatchObject([{ msg: "embedding model is slow; recalling by words alone" }]);
  wait.ms = usual;
  expect(await pleat.recalled("Any dog?")).not.toContain(FACT);
  held.open();
  await pleat.idle();
  expect(await pleat.recalled()).toContain(FACT);
});

test("on a local server, a batch makes way for notes and for a user's turn, and is made afterwards", async () => {
  const { pleat, upstream } = await meaningRig({ settings: { embeddingModel: "mini" }, script: { ollama: true } });
  const [embedder, held] = [serveEmbeddings(upstream), gate()];
  let [waiting, hungUp] = [0, 0];
  embedder.before = ({ body }, response) => {
    if (body.input.length === 1) return false;
    waiting++;
    response.on("close", () => (hungUp += Number(!response.writableEnded)));
    return held.opened;
  };
  await pleat.chat([...folded(), user("And now?")], NAMED);
  expect(upstream.flushes()).not.toEqual([]);
  await eventually(() => expect(waiting).toBeGreaterThan(hungUp));
  const before = hungUp;
  await pleat.chat([...exchanges(1), user("Hello?")]);
  await eventually(() => expect(hungUp).toBeGreaterThan(before));
  held.open();
  await pleat.idle();
  expect(await pleat.recalled()).toContain(FACT);
});

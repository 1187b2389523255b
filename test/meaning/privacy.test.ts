// What the embedding host gets, and what is left of it after an erasure.
import { join } from "node:path";
import Sqlite from "better-sqlite3";
import { request } from "undici";
import { expect, test } from "vitest";
import { nameIn, offered, overHttp } from "../mcp/client.js";
import { eventually, stopClock } from "../support/clock.js";
import { sendIn } from "../support/dialects.js";
import { viewIn } from "../support/folding.js";
import { assistant, filler, gate, toolRound, user } from "../support/histories.js";
import { runCli } from "../support/pleat.js";
import { FACT, folded, meaningRig, NAMED, serveEmbeddings } from "./rig.js";

const CALLER = { ...NAMED, authorization: "Bearer sk-callers-own-0123456789" };
const keysAt = (server) => [...new Set(server.calls().map(({ headers }) => headers.authorization))];

function storedVectors({ dataDir }) {
  const file = new Sqlite(join(dataDir, "pleat.db"), { readonly: true });
  const rows = file.prepare("select * from vectors").all();
  file.close();
  return rows.length;
}

test.each([
  [undefined, undefined],
  ["sk-configured", "Bearer sk-configured"],
])("another host gets its own key (%s), and never the caller's", async (apiKey, sent) => {
  const { pleat, embedder } = await meaningRig({ block: { apiKey } });
  await pleat.fold(folded(), CALLER);
  expect(keysAt(embedder)).toEqual([sent]);
  expect(JSON.stringify(embedder.requests.map(({ headers }) => headers))).not.toContain("callers-own");
});

test("a bare name is a model on the turn's own upstream, with the caller's key and its privacy limits", async () => {
  const { pleat, upstream, embedder } = await meaningRig({ settings: { embeddingModel: "mini" } });
  const own = serveEmbeddings(upstream);
  await pleat.fold(folded(), CALLER, { provider: { zdr: true }, store: false, temperature: 1 });
  expect([keysAt(own), embedder.requests]).toEqual([[CALLER.authorization], []]);
  for (const { body } of own.calls())
    expect(body).toEqual({ model: "mini", input: expect.any(Array), provider: { zdr: true } });
});

test("a turn in another format has its text embedded too, and its key kept back", async () => {
  const { pleat, embedder } = await meaningRig();
  const messages = [...folded(), user("And now?")];
  await sendIn("messages", pleat, { messages }, { "x-api-key": "sk-ant-callers-own" });
  await pleat.idle();
  expect(embedder.texts()).toContain(FACT);
  expect(new Set(embedder.calls().map(({ path }) => path))).toEqual(new Set(["/v1/embeddings"]));
  expect(JSON.stringify(embedder.requests.map(({ headers }) => headers))).not.toContain("callers-own");
});

test("a stranger does not spend the operator's key", async () => {
  const { pleat, embedder } = await meaningRig({
    block: { apiKey: "sk-configured" },
    settings: { allowedHosts: ["pleat.example"] },
  });
  // With undici's plain client, since `fetch` lets nobody set `host`.
  const { statusCode, body } = await request(`${pleat.url}/chat/completions`, {
    method: "POST",
    headers: { ...CALLER, host: "pleat.example", "content-type": "application/json" },
    body: JSON.stringify({ model: "any", messages: [...folded(), user("And now?")] }),
  });
  await body.dump().then(pleat.idle);
  expect(statusCode).toBe(200);
  expect(embedder.requests.length).toBe(0);
});

test("no credential is sent, whoever gave it, however it is cut, and wherever its sign stands", async () => {
  const { pleat, embedder } = await meaningRig();
  const long = `eyJhbGciOiJIUzI1NiJ9.eyJ${"zQ9xLongPart".repeat(70)}.c2lnbmF0dXJlLW9mLWl0`;
  const history = [
    ...folded([
      user("Unsigned, here is Lq7vT2mZ9wXr4 for the gate. Log in with password=Hn4kB8sD1fJq6 please."),
      ...toolRound("a", "read", {}, "API_KEY=Tw3pR6yU9cVe2zKm"),
      assistant("Done."),
      user(`Send ${long} along. ${filler(100)}`),
      assistant("Done."),
    ]),
    user("GATE_TOKEN=Lq7vT2mZ9wXr4 and DB_PASSWORD=Zx5cM1nA7gHs3"),
    assistant("Noted."),
  ];
  await pleat.fold(history);
  const quoted = await pleat.recalled("Do I log in with Zx5cM1nA7gHs3 or password=Pk2jW8eN4tYb7?", history);
  await pleat.idle();
  const sent = embedder.texts().join("\n");
  for (const kept of ["for the gate", "Log in with", "Do I log in", "along"]) expect(sent).toContain(kept);
  expect(sent).not.toMatch(/Lq7v|Hn4k|Tw3p|LongPart|Zx5c|Pk2j/);
  expect(quoted).not.toContain("Tw3p");
});

test.each([true, false])("with recall %s, a lookup sends no credential whose sign is still in view", async (recall) => {
  const { pleat, upstream, embedder } = await meaningRig({ settings: { recall } });
  const history = [
    ...folded([user("Run it."), ...toolRound("a", "run", {}, "It printed Lq7vT2mZ9wXr4 at the gate.")]),
    user("Read the settings."),
    ...toolRound("b", "read", {}, "GATE_TOKEN=Lq7vT2mZ9wXr4"),
    assistant("The wombat digs."),
  ];
  await pleat.fold(history, NAMED, { tools: offered() });
  const { text } = await (await overHttp(pleat)).search(nameIn(viewIn(upstream)), "Which dog saw Lq7vT2mZ9wXr4?");
  await pleat.idle();
  expect(text).toContain(FACT);
  const sent = embedder.texts().join("\n");
  for (const kept of ["at the gate", "Which dog saw"]) expect(sent).toContain(kept);
  expect(sent).not.toMatch(/Lq7v|wombat/);
});

test("one tenant's vectors do not serve another", async () => {
  const { pleat, embedder } = await meaningRig();
  for (const key of ["sk-one-0123456789", "sk-two-0123456789"])
    await pleat.fold(folded(), { ...NAMED, authorization: `Bearer ${key}` });
  expect(embedder.texts().filter((text) => text === FACT)).toHaveLength(2);
});

test("with transcripts off, vectors serve from memory and none is stored", async () => {
  const { pleat } = await meaningRig({ settings: { transcripts: false } });
  await pleat.fold();
  expect(await pleat.recalled()).toContain(FACT);
  expect(storedVectors(pleat)).toBe(0);
});

test.each([
  ["the API", (pleat) => pleat.request("DELETE", "/pleat/conversations/c")],
  ["another process", ({ dataDir }) => runCli(["conversations", "delete", "c", "--data-dir", dataDir])],
  ["retention", (_, advance) => advance(31_000)],
])("an erasure by %s takes the vectors along, and ends the job that is making more", async (_, erase) => {
  const { pleat, embedder } = await meaningRig({ settings: { retention: "30s" } });
  const advance = stopClock();
  let [batches, hungUp] = [0, false];
  embedder.before = ({ body }, response) => {
    if (body.input.length === 1 || ++batches !== 2) return false;
    response.on("close", () => (hungUp = true));
    return gate().opened;
  };
  await pleat.chat([...folded(), user("And now?")], NAMED);
  await eventually(() => expect(batches).toBe(2));
  expect(storedVectors(pleat)).toBeGreaterThan(30);

  await erase(pleat, advance);
  await eventually(() => expect(hungUp).toBe(true));
  await pleat.idle();
  expect([storedVectors(pleat), batches]).toEqual([0, 2]);

  const made = embedder
    .calls()
    .find(({ body }) => body.input.length > 1)
    .body.input.at(-1);
  await pleat.fold();
  expect(embedder.embedded().filter((text) => text === made)).toHaveLength(2);
});

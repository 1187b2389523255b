import { assistant, toolRound, user } from "../test/support/histories.js";
import { beside, Client, median, newHistory, newText, printTable } from "./load.js";
import { startPleat } from "./targets.js";

const PLANTED = [user("Go on."), assistant("The greenhouse thermostat stays at nineteen degrees.")];
const QUESTION = "What did you say about the greenhouse thermostat?";

const HISTORIES = {
  "10 MB of a coding session": () => newHistory(1e7).toSpliced(401, 0, ...PLANTED),
  "10 MB in one tool result": () => [
    ...[user("Read it."), ...toolRound("a", "read", {}, newText(1e7)), assistant("Done.")],
    ...PLANTED,
    ...newHistory(600_000).slice(1),
  ],
};

async function timed(pleat, request, expected: string) {
  const started = performance.now();
  const { body } = await pleat.pool.request(request);
  const answer = await body.text();
  if (!answer.includes(expected)) throw new Error(`"${expected}" is not in: ${answer.slice(0, 500)}`);
  return performance.now() - started;
}

function lookUp(pleat, query: string) {
  const params = { name: "search_folded", arguments: { conversation: "long", query } };
  const body = JSON.stringify({ jsonrpc: "2.0", id: 1, method: "tools/call", params });
  const headers = { ...pleat.headers, accept: "application/json, text/event-stream" };
  return timed(pleat, { method: "POST", path: "/pleat/mcp", headers, body }, "nineteen degrees");
}

const medianOf = (run) => async () => {
  const times = [];
  for (let n = 0; n < 15; n++) times.push(await run(n));
  return median(times);
};

/** The history first comes in the middle of a tool loop, which stores and folds it, and searches nothing. */
export async function recall(upstream) {
  const rows = [["", "", "Time, ms", "Slowest other request, ms"]];
  for (const [name, make] of Object.entries(HISTORIES)) {
    const pleat = await startPleat(upstream);
    const headers = { ...pleat.headers, "x-conversation-id": "long" };
    const messages = [...make(), user("Check."), ...toolRound("z", "check", {}, "Fine.")];
    const body = Buffer.from(JSON.stringify({ model: "m", messages }));
    const loop = () => timed(pleat, { method: "POST", path: "/v1/chat/completions", headers, body }, "choices");
    const client = new Client({ ...pleat, headers }, [...messages, assistant("Fine.")]);
    const turn = async (text) => (await client.say(text)).ms;
    await loop();
    const steps = {
      "A turn that searches nothing": medianOf(loop),
      "The first question, which builds the index": () => turn(QUESTION),
      "Later questions": medianOf((n) => turn(`Where was src/${n * 40}.ts read, near the harbour?`)),
      "The first MCP search, which reads the transcript": () => lookUp(pleat, QUESTION),
      "Later MCP searches": medianOf(() => lookUp(pleat, `${QUESTION} Near the harbour.`)),
    };
    for (const [step, work] of Object.entries(steps)) rows.push([name, step, ...(await beside(pleat, work))]);
    await pleat.stop();
  }
  printTable("Indexing and searching a long history", rows);
}

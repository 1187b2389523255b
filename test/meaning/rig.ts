// Pleat between a chat upstream and a second server that embeds.
import { onTestFinished, vi } from "vitest";
import { WAIT_MS } from "../../src/recall/meaning/meaning.js";
import { partOf, viewIn } from "../support/folding.js";
import { assistant, exchanges, user } from "../support/histories.js";
import { startPleat } from "../support/pleat.js";
import { EMPTY_HEADINGS, sendJson, startUpstream } from "../support/upstream.js";

export const FACT = "The spaniel answers to Biscuit.";
/** It shares no word with the fact. */
export const QUESTION = "Which dog did we discuss?";
export const BY_WORDS = "Who is Biscuit?";
export const NAMED = { "x-conversation-id": "c" };

export const folded = (opening = []) => [...opening, user("Go on."), assistant(FACT), ...exchanges(70)];

const TOPICS = [/spaniel|dog/i, /sloop|boat/i];

/** One dimension for each topic, and others for the length, so that unrelated texts differ a little. */
const vectorOf = (text: string, dimensions: number) =>
  Array.from({ length: dimensions }, (_, n) =>
    n < TOPICS.length ? Number(TOPICS[n].test(text)) : 0.1 + 0.05 * Math.sin(n * text.length),
  );

/** Makes an upstream serve `/embeddings`. `before` sees each call first, and gives something truthy to take it over. */
export function serveEmbeddings(upstream) {
  const calls = () => upstream.requests.filter(({ purpose }) => purpose === "embedding");
  const texts = (own = calls()) => own.flatMap(({ body }) => body.input);
  const server = {
    ...upstream,
    dimensions: 8,
    before: (_request, _response) => false,
    calls,
    texts,
    embedded: () => texts(calls().filter(({ answered }) => answered)),
  };
  upstream.script.intercept = async (request, response) => {
    if (!request.path.endsWith("/embeddings")) return false;
    if (await server.before(request, response)) return true;
    request.answered = true;
    const data = request.body.input.map((text, index) => ({ index, embedding: vectorOf(text, server.dimensions) }));
    // Only `index` says which text a vector is for.
    return sendJson(response, 200, { data: data.reverse() });
  };
  return server;
}

/** Makes the wait for a question's vector last `wait.ms`, so that no machine is too slow for it. */
export function stretchWait() {
  const [wait, realTimer] = [{ ms: 100_000_000 }, setTimeout];
  vi.stubGlobal("setTimeout", (callback, ms, ...rest) => realTimer(callback, ms === WAIT_MS ? wait.ms : ms, ...rest));
  onTestFinished(() => void vi.unstubAllGlobals());
  return wait;
}

/** `start` gives another Pleat, with any of the options changed. */
export async function meaningRig({ script = {}, ...usual } = {}) {
  const upstream = await startUpstream({ window: 16_000, summary: () => EMPTY_HEADINGS, ...script });
  const embedder = serveEmbeddings(await startUpstream());
  async function start(options = {}) {
    const { settings, block, ...rest } = { ...usual, ...options };
    const config = {
      models: { providers: { vectors: { baseUrl: embedder.url, ...block } } },
      pleat: { embeddingModel: "vectors/mini", ...settings },
    };
    const pleat = await startPleat({ upstream, window: 16_000, config, ...rest });
    /** Folds the history, and waits for its vectors. */
    async function fold(history = folded(), headers = NAMED, fields = {}) {
      const answer = await pleat.chat({ messages: [...history, user("And now?")], ...fields }, headers);
      await pleat.idle();
      return answer;
    }
    /** What is quoted for a question in the turn after that. */
    async function recalled(question = QUESTION, history = folded(), headers = NAMED) {
      const answer = await pleat.chat([...history, user("And now?"), assistant("OK."), user(question)], headers);
      if (answer.status !== 200) throw new Error(`The turn ended with a ${answer.status}.`);
      return partOf(viewIn(upstream).split("\nOK.\n").at(-1), "recalled");
    }
    return { ...pleat, fold, recalled };
  }
  return { upstream, embedder, wait: stretchWait(), start, pleat: await start() };
}

// Recall by meaning with a real embedding model on a real server. A mock holds the chat, since only its prompt matters.
import { expect, test } from "vitest";
import { stretchWait } from "../meaning/rig.js";
import { partOf, viewIn } from "../support/folding.js";
import { assistant, exchanges, user } from "../support/histories.js";
import { startPleat } from "../support/pleat.js";
import { EMPTY_HEADINGS, startUpstream } from "../support/upstream.js";
import { startEmbedding } from "./servers.js";

/** No question shares a word with its answer. */
const ANSWERS = {
  "Which dog breed came up?": "A cocker spaniel puppy would suit that flat.",
  "Any advice on headaches?": "Ibuprofen usually eases a migraine within an hour.",
  "How should savings be invested?": "Put spare money into index funds and government bonds.",
};
const HISTORY = [...Object.values(ANSWERS).flatMap((text) => [user("Go on."), assistant(text)]), ...exchanges(45, 100)];

test("MiniLM on Ollama finds what words alone do not, also after a restart and for a question past its window", async (context) => {
  const server = await startEmbedding(context);
  const upstream = await startUpstream({ window: 4000, summary: () => EMPTY_HEADINGS });
  stretchWait();
  async function start(embeddingModel, dataDir?) {
    const config = { models: { providers: { local: { baseUrl: server.url } } }, pleat: { embeddingModel } };
    const pleat = await startPleat({ upstream, window: 4000, config, dataDir });
    await recalled(pleat, "Hello.");
    return pleat;
  }
  async function recalled(pleat, question: string) {
    await pleat.chat([...HISTORY, user(question)], { "x-conversation-id": "c" });
    await pleat.idle();
    return partOf(viewIn(upstream), "recalled");
  }

  const [plain, first] = [await start(undefined), await start(`local/${server.model}`)];
  await first.close();
  const pleat = await start(`local/${server.model}`, first.dataDir);
  for (const [question, answer] of Object.entries(ANSWERS)) {
    expect(await recalled(plain, question)).not.toContain(answer);
    expect(await recalled(pleat, question)).toContain(answer);
  }
  // Ollama refuses this one, and does not cut it.
  await recalled(pleat, "漢字".repeat(400));

  const { text } = await pleat.get("/metrics");
  expect(text).toContain('pleat_embedding_calls_total{outcome="ok"} 4\n');
  expect(text).not.toContain('pleat_embedding_calls_total{outcome="failed"}');
});

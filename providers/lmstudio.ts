import { z } from "zod";
import { ask, count, LOAD_TIMEOUT_MS, listOf, smallest } from "./answers.js";
import { listsOwner } from "./model-list.js";
import type { Guess, Probe, Provider } from "./provider.js";

/** For a model that could not be loaded: `max_context_length` is not what it will be loaded with. */
const CAUTIOUS_WINDOW = 4096;

const instance = z.object({ id: z.string().optional(), config: z.object({ context_length: count }) });
const library = z.object({ models: listOf(z.object({ key: z.string(), loaded_instances: listOf(instance) })) });
const libraryV0 = z.object({ data: listOf(z.object({ id: z.string(), loaded_context_length: count })) });

async function loadedWindow(probe: Probe, model: string): Promise<number | undefined> {
  const models = (await ask(probe, library, "../api/v1/models"))?.models;
  if (!models) {
    const older = await ask(probe, libraryV0, "../api/v0/models");
    return older?.data.find(({ id }) => id === model)?.loaded_context_length;
  }
  const all = models.flatMap((entry) => entry.loaded_instances);
  const named = all.filter(({ id }) => id === model);
  // A name that it does not know is served by whatever is loaded.
  const serving = named.length > 0 ? named : (models.find(({ key }) => key === model)?.loaded_instances ?? all);
  return smallest(serving.map(({ config }) => config.context_length));
}

async function window(probe: Probe, model: string): Promise<number | Guess> {
  const loaded = await loadedWindow(probe, model);
  if (loaded) return loaded;
  // A request loads the model on demand, as the client's would. The route for loading would pin it in memory.
  const body = { model, messages: [{ role: "user", content: "Hi" }], max_tokens: 1 };
  await probe("chat/completions", { body, headers: { "x-pleat-purpose": "load" }, timeoutMs: LOAD_TIMEOUT_MS });
  return (await loadedWindow(probe, model)) ?? { guess: CAUTIOUS_WINDOW };
}

export const lmstudio: Provider = {
  id: "lmstudio",
  aliases: ["lm-studio"],
  baseUrl: "http://localhost:1234/v1",
  keyVariable: "LM_API_TOKEN",
  selfHosted: true,
  serial: true,
  async recognise(probe) {
    const [answer, signed] = await Promise.all([
      ask(probe, library, "../api/v1/models"),
      listsOwner(probe, "organization_owner"),
    ]);
    return Boolean(answer?.models.length) || signed;
  },
  window,
  truncatesSilently: () => true,
};

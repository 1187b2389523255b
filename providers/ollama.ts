import { z } from "zod";
import { ask, count, LOAD_TIMEOUT_MS, listOf, smallest } from "./answers.js";
import { withPath } from "./base-url.js";
import type { Guess, Load, Probe, Provider } from "./provider.js";

/** Ollama's default on the smallest machines. */
const CAUTIOUS_WINDOW = 4096;
const CLOUD_TAG = /:(?:.+-)?cloud$/i;

const details = z
  .object({ format: z.string(), family: z.string(), parameter_size: z.string(), quantization_level: z.string() })
  .partial()
  .catch({});
const running = z.object({ models: listOf(z.object({ name: z.string(), context_length: count, details })) });
const shown = z.object({
  parameters: z.string().catch(""),
  model_info: z.record(z.string(), z.unknown()).catch({}),
  remote_host: z.string().catch(""),
  details,
});
const generated = z.object({ prompt_eval_count: count });

const weightsOf = ({ family, parameter_size, quantization_level }: z.infer<typeof details> = {}) =>
  family && `${family} ${parameter_size} ${quantization_level}`;

function fullName(model: string): string {
  const name = model.toLowerCase().replace(/^(?:registry\.ollama\.ai\/)?(?:library\/)?/, "");
  return name.lastIndexOf(":") > name.lastIndexOf("/") ? name : `${name}:latest`;
}

type Shown = z.infer<typeof shown> | undefined;

const show = (probe: Probe, model: string) => ask(probe, shown, "../api/show", { body: { model } });
const trainedWindow = (info: Shown) =>
  count.parse(info?.model_info[`${info.model_info["general.architecture"]}.context_length`]);

/** A cloud model runs at its full length, and none of the local defaults apply to it. */
function cloudWindow(info: Shown): Guess | undefined {
  const trained = trainedWindow(info);
  return trained ? { guess: trained } : undefined;
}

/** The window of a model that is not running. The trained maximum only ever lowers it, as it does in Ollama. */
function declaredWindow(info: Shown): number | Guess {
  const declared = count.parse(Number(/^num_ctx +(\d+)/m.exec(info?.parameters ?? "")?.[1]));
  const tokens = Math.min(declared ?? CAUTIOUS_WINDOW, trainedWindow(info) ?? Infinity);
  return declared ? tokens : { guess: tokens };
}

/** Under any name but a tagged one, a cloud model has a remote host, or weights in no format. */
const isRemote = (info: Shown) => Boolean(info?.remote_host) || info?.details.format === "";

async function window(probe: Probe, model: string, _key: unknown, asked?: Load): Promise<number | Guess | undefined> {
  if (CLOUD_TAG.test(model)) return cloudWindow(await show(probe, model));
  if (asked?.window) {
    const info = await show(probe, model);
    return isRemote(info) ? cloudWindow(info) : Math.min(asked.window, trainedWindow(info) ?? Infinity);
  }
  // The turn will reload a model that another client loaded with other options. A request with the
  // turn's options and no prompt does that same load, and nothing else.
  const body = { ...asked?.members, model, stream: false };
  const load = await probe("../api/generate", { body, timeoutMs: LOAD_TIMEOUT_MS });
  const loaded = (await ask(probe, running, "../api/ps"))?.models ?? [];
  const own = loaded.find(({ name }) => fullName(name) === fullName(model))?.context_length;
  if (own) return own;

  const info = await show(probe, model);
  if (isRemote(info)) return cloudWindow(info);
  // Models with the same weights share a runner, which is listed under the name that started it.
  const weights = load && weightsOf(info?.details);
  const twins = weights ? loaded.filter(({ details }) => weightsOf(details) === weights) : [];
  return smallest(twins.map((twin) => twin.context_length)) ?? declaredWindow(info);
}

export const ollama: Provider = {
  id: "ollama",
  baseUrl: "http://localhost:11434/v1",
  keyVariable: "OLLAMA_API_KEY",
  selfHosted: true,
  serial: true,
  native: {
    apis: ["ollama"],
    compatibleUrl: (url) => withPath(url, (path) => `${path.replace(/\/(?:api|v1)$/, "")}/v1`),
  },
  recognise: async (probe) => (await ask(probe, running, "../api/ps")) !== undefined,
  fullName,
  window,
  async measure(probe, model, text, asked) {
    // There is no route that only counts. `raw` leaves the chat template out of the count.
    const options = Object.assign({}, asked?.members.options, { num_predict: 1 });
    const body = { ...asked?.members, model, prompt: text, raw: true, stream: false, options };
    return (await ask(probe, generated, "../api/generate", { body, timeoutMs: LOAD_TIMEOUT_MS }))?.prompt_eval_count;
  },
  truncatesSilently: () => true,
};

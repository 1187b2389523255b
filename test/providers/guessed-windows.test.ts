import { expect, test } from "vitest";
import { exchanges, filler, system, user } from "../support/histories.js";
import { rig } from "../support/pleat.js";
import { sendJson } from "../support/upstream.js";

const LOADED_WINDOW = 32_768;

/** LM Studio with one model that is not loaded. With `loads`, any request for a reply loads it. */
function studio(loads: boolean) {
  const loaded_instances = [];
  const intercept = ({ path }, response) => {
    if (loads && path.endsWith("/completions")) loaded_instances[0] = { config: { context_length: LOADED_WINDOW } };
    return path === "/api/v1/models" && sendJson(response, 200, { models: [{ key: "m", loaded_instances }] });
  };
  return { intercept, load: () => "" };
}

/** An Ollama that lists no running model, and describes every model as `shown`. */
function ollama(shown) {
  const routes = { "/api/ps": { models: [] }, "/api/generate": { done: true }, "/api/show": shown };
  return { intercept: ({ path }, response) => path in routes && sendJson(response, 200, routes[path]) };
}

const model_info = { "general.architecture": "big", "big.context_length": 262_144 };
const longChat = [...exchanges(50), user("And now?")];
const GUESSING = [
  ["an LM Studio that lists no loaded model", () => studio(false)],
  ["an Ollama that lists no running model", () => ollama({ model_info })],
];

test.each(GUESSING)("a guess about %s neither refuses nor clips", async (_, script) => {
  const { upstream, pleat } = await rig({ script: script() });
  for (const messages of [[system(filler(6000)), user("Hello.")], [user(filler(6000))]]) {
    expect(await pleat.chat(messages)).toMatchObject({ status: 200, headers: { "x-pleat-window": "4096" } });
    expect(upstream.turns().at(-1).body.messages).toEqual(messages);
  }
});

test.each(GUESSING)("a guess about %s gives way to the setting", async (_, script) => {
  const { pleat } = await rig({ window: 64_000, script: script() });
  expect(await pleat.chat(longChat)).toMatchObject({ action: "none", headers: { "x-pleat-window": "64000" } });
});

test.each(GUESSING)("with no setting, a guess about %s still folds a long chat", async (_, script) => {
  const { upstream, pleat } = await rig({ script: script() });
  expect((await pleat.chat(longChat)).action).toBe("compacted");
  expect(upstream.turns().at(-1).tokens).toBeLessThan(4096);
});

test("LM Studio is made to load the model, with none of the user's text, and its real window counts", async () => {
  const { upstream, pleat } = await rig({ script: studio(true) });
  expect(await pleat.chat(longChat)).toMatchObject({
    action: "none",
    headers: { "x-pleat-window": `${LOADED_WINDOW}` },
  });
  const loads = upstream.requests.filter(({ purpose }) => purpose === "load");
  expect(loads.map(({ body }) => body)).toEqual([{ model: "m", messages: [user("Hi")], max_tokens: 1 }]);
});

test.each([
  [undefined, "262144"],
  [1_000_000, "1000000"],
])("with a setting of %s, an Ollama cloud model has a window of %s", async (window, expected) => {
  const { pleat } = await rig({ window, script: ollama({ model_info }) });
  const answer = await pleat.chat({ model: "big:cloud", messages: longChat });
  expect(answer).toMatchObject({ action: "none", headers: { "x-pleat-window": expected } });
});

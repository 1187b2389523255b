import { expect, test } from "vitest";
import { alternationFault, chatProtocol } from "../support/chat-protocol.js";
import { bodyIn, sendIn } from "../support/dialects.js";
import { rig } from "../support/pleat.js";
import { asClaudeWrites, conversation, fullSummary, names, turnsOf, WINDOWS } from "./corpus.js";

const cases = ["chat", "messages", "ollama"].flatMap((dialect) =>
  names.flatMap((name) =>
    WINDOWS.flatMap((window) => [true, false].map((known) => ({ dialect, name, window, known }))),
  ),
);

/** Ollama's window is known from the request's `num_ctx`, which overrides a smaller default, or else from the server. */
function setUp({ dialect, window, known }) {
  if (dialect !== "ollama") return { options: { window, known, script: { summary: fullSummary } } };
  const script = { summary: fullSummary, ollama: true, window: known ? 2048 : window };
  return { options: { script }, fields: known && { options: { num_ctx: window } } };
}

test.each(cases)("$dialect: $name replays in a window of $window (known: $known)", async ({ name, ...given }) => {
  const { dialect } = given;
  const { messages, tools } = conversation(name);
  const { options, fields } = setUp(given);
  const { upstream, pleat } = await rig(options);
  // A call that goes on from the view has these too, from the cache.
  const fixed = chatProtocol.tokens({ messages: messages.slice(0, 1).filter(({ role }) => role === "system"), tools });
  let read = 0;
  for (const { history, reply } of turnsOf(dialect === "messages" ? asClaudeWrites(messages) : messages)) {
    Object.assign(upstream.script, { reply: () => reply, alternation: !alternationFault(history) });
    const { error } = await sendIn(dialect, pleat, bodyIn(dialect, history, { tools, ...fields }));
    await pleat.idle();
    const at = history.length;
    const found = {
      error,
      faults: upstream.faults(),
      cuts: upstream.truncations().length,
      reloads: upstream.reloads(),
    };
    expect({ at, ...found }).toEqual({ at, faults: [], cuts: 0, reloads: 0 });
    for (const { purpose, tokens, raw } of upstream.requests.splice(0))
      if (purpose === "summary" && tokens) read += tokens - (raw.includes("<transcript>") ? 0 : fixed);
  }
  expect(read).toBeLessThanOrEqual(2 * chatProtocol.tokens({ messages, tools }));
  expect((await pleat.get("/pleat/conversations")).json.data).toHaveLength(1);
});

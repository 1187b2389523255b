// The design's promises over generated histories that are full of frames.
import fc from "fast-check";
import { expect, test } from "vitest";
import { bodyIn, DIALECT_NAMES, sendIn } from "../support/dialects.js";
import { assistant, filler, system, toolRound, user } from "../support/histories.js";
import { rig } from "../support/pleat.js";
import { runsIn, SEED } from "../support/runs.js";
import { stretchIn, summaryOf } from "../support/upstream.js";
import { IMAGE, parts } from "./history.js";

/** Each gives messages that alternate and end in a reply. `own` stays the same between requests, and `passing` does not. */
const SHAPES = [
  (own) => [user(own), assistant(own)],
  (own, passing) => [parts(`<system-reminder>${passing}</system-reminder>`, own), assistant(own)],
  (own, passing, id) => [
    parts(own, IMAGE, `<project_rules>${passing}</project_rules>`),
    ...toolRound(id, "run", {}, own),
    user("Go on."),
    assistant(own),
  ],
  (own, passing) => [user(own), system(`<mode_reminder>${passing}</mode_reminder>`), assistant(own)],
  (own, passing) => [user(`Here are some READ ONLY files ${passing}`), assistant("Ok."), user(own), assistant(own)],
  (own, _passing, id) => [
    user(own),
    ...toolRound(id, "skill", {}, own),
    parts("Attached image(s) from tool result:", IMAGE),
    assistant(own),
  ],
  (own, passing) => [
    user(`[read_file] Result:\n${own}\n<environment_details>${passing}</environment_details>`),
    assistant(own),
  ],
  (_own, passing) => [user(`[OpenClaw heartbeat poll] ${passing}`), assistant("HEARTBEAT_OK")],
  () => [
    { ...user("Hi."), name: "example_user" },
    { ...assistant("Hello."), name: "example_assistant" },
  ],
];
const step = fc.record({
  shape: fc.nat(SHAPES.length - 1),
  own: fc.integer({ min: 5, max: 500 }),
  passing: fc.integer({ min: 1, max: 900 }),
});

test.each(DIALECT_NAMES)(
  "%s, promises 2, 3 and 4: with new scaffolding on every request, views are valid, paid for once and free of the old",
  async (name) => {
    const summary = ({ raw }) => summaryOf(`Seen: ${raw.toString().match(/passing_\d+/g)}.`);
    const { upstream, pleat } = await rig({ window: 6000, script: { alternation: true, summary } });
    let tenants = 0;
    const property = fc.asyncProperty(fc.array(step, { minLength: 15, maxLength: 30 }), async (steps) => {
      const headers = { key: `sk-${tenants++}` };
      for (let n = 1; n <= steps.length; n++) {
        const messages = steps
          .slice(0, n)
          .flatMap(({ shape, own, passing }, at) =>
            SHAPES[shape](`own_${at}x ${filler(own, at)}`, `passing_${n} ${filler(passing, n)}`, `call_${at}`),
          );
        const answer = await sendIn(name, pleat, bodyIn(name, messages.slice(0, -1)), headers);
        await pleat.idle();
        expect([answer.error, upstream.faults()]).toEqual([undefined, []]);
        expect((upstream.seen().match(/passing_\d+/g) ?? []).filter((mark) => mark !== `passing_${n}`)).toEqual([]);
      }
      const replies = upstream.summaries().flatMap((call) => stretchIn(call).match(/Assistant: own_\d+x/g) ?? []);
      expect(replies.filter((one, at) => replies.indexOf(one) < at)).toEqual([]);
      upstream.requests.length = 0;
    });
    await fc.assert(property, { seed: SEED, numRuns: runsIn(name), endOnFailure: true });
  },
);

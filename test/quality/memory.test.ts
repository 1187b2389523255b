import { expect, test } from "vitest";
import { textOf } from "../support/chat-protocol.js";
import { assistant, filler, user } from "../support/histories.js";
import { rig } from "../support/pleat.js";
import { THOROUGH } from "../support/runs.js";
import { EMPTY_HEADINGS } from "../support/upstream.js";
import { FACTS, RULES, smallTalk } from "./material.js";

/** A chat of ten times its window, in which `planted` gives what the user says beside the small talk. */
async function longChat(planted: (turn: number) => string | undefined) {
  const script = { summary: () => EMPTY_HEADINGS, reply: ({ raw }) => filler(620, raw.length) };
  const { upstream, pleat } = await rig({ window: 16_000, script });
  const [chat, talk] = [pleat.conversation(), smallTalk(1)];
  let received = 0;
  for (let turn = 0; received < 160_000; turn++) {
    const said = [planted(turn), talk()].filter(Boolean).join(" ");
    // A quick run sends the same history in fewer requests.
    if (!THOROUGH && turn % 4 > 0) {
      chat.messages.push(user(said), assistant(filler(620, turn)));
      continue;
    }
    const { headers } = await chat.say(said);
    received = Number(headers["x-pleat-tokens-received"]);
    upstream.requests.length = 0;
  }
  return async (question: string) => {
    await chat.say(question);
    return upstream.turns().at(-1).body.messages.map(textOf).join("\n");
  };
}

test.each(Object.entries(RULES))("12 early rules in %s are there word for word at the end", async (_, rules) => {
  const viewFor = await longChat((turn) => (turn % 2 === 1 ? rules[turn >> 1] : undefined));
  const view = await viewFor("What next?");
  expect(rules.filter((rule) => !view.includes(rule))).toEqual([]);
});

test("20 facts mentioned in passing are in the view when asked about in other words", async () => {
  const viewFor = await longChat((turn) => (turn % 9 === 4 ? FACTS[Math.floor(turn / 9)]?.[0] : undefined));
  const lost = [];
  for (const [, question, answer] of FACTS) if (!(await viewFor(question)).includes(answer)) lost.push(answer);
  expect(lost).toEqual([]);
});

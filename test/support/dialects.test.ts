// The test clients against the test upstream, with no Pleat between them.
import { expect, test } from "vitest";
import { clientOf } from "./client.js";
import { conversationIn, DIALECT_NAMES } from "./dialects.js";
import { filler, system, toolCall } from "./histories.js";
import { startUpstream } from "./upstream.js";

const cases = DIALECT_NAMES.flatMap((name) => [false, true].map((stream) => ({ name, stream })));
const tools = [{ type: "function", function: { name: "run", parameters: { type: "object" } } }];

test.each(cases)("$name carries a tool loop, and refuses an overflow (stream: $stream)", async ({ name, stream }) => {
  const [long, given] = [filler(40), { path: filler(30) }];
  const calls = [toolCall("a", "run", given), toolCall("b", "run")];
  const reply = ({ ordinal }) => (ordinal === 1 ? { reasoning_content: long, tool_calls: calls } : long);
  const upstream = await startUpstream({ window: 1000, reply });
  const client = conversationIn(name, clientOf(upstream.origin), { history: [system("Be brief.")], tools, stream });
  await client.say("Go.");
  const answer = await client.send(calls.map(({ id }) => ({ role: "tool", tool_call_id: id, content: "Done." })));
  expect([answer.error, answer.said, Boolean(answer.frames)]).toEqual([undefined, long, stream]);
  expect(upstream.seen()).toContain(given.path);
  expect((await client.say(filler(1000))).error).toMatch(
    /context length|prompt is too long: \d+ tokens > 1000 maximum/,
  );
});

import { expect, test } from "vitest";
import { textOf } from "../support/chat-protocol.js";
import { assistant, exchanges, filler, gate, system, toolCall, toolRound, user } from "../support/histories.js";
import { configWith, rig, startPleat } from "../support/pleat.js";
import { sendJson } from "../support/upstream.js";

const long = () => [system("Be brief."), ...exchanges(40), user("And now?")];

test.each([false, true])("a conversation runs on past its window (streamed: %s)", async (stream) => {
  const { upstream, pleat } = await rig({ window: 4000, script: { alternation: true } });
  const chat = pleat.conversation({ stream, messages: [system("Be brief.")] });
  const answers = [];
  for (let turn = 0; turn < 80; turn++) answers.push(await chat.say(filler(250, turn)));

  expect(answers.map(({ message }) => message?.content)).toEqual(Array(80).fill("OK."));
  expect(new Set(answers.map(({ action }) => action))).toEqual(new Set(["none", "compacted", "reused"]));
  expect(new Set(answers.map(({ id }) => id)).size).toBe(1);
  expect(upstream.requests.filter(({ overflowed }) => overflowed)).toEqual([]);
  const { headers } = answers.at(-1);
  expect(Number(headers["x-pleat-compactions"])).toBe(answers.filter(({ action }) => action === "compacted").length);
  expect(Number(headers["x-pleat-tokens-received"])).toBeGreaterThan(20_000);
  expect(Number(headers["x-pleat-tokens-sent"]) / upstream.turns().at(-1).tokens).toBeCloseTo(1, 1);
  expect(headers["x-pleat-window"]).toBe("4000");
});

test("the view is the system messages, one user message with the checkpoint, and the tail", async () => {
  const { upstream, pleat } = await rig({ window: 4000 });
  const history = long();
  expect((await pleat.chat(history)).action).toBe("compacted");

  const [first, second, ...rest] = upstream.turns()[0].body.messages;
  expect(first).toEqual(history[0]);
  expect(second.role).toBe("user");
  expect(second.content).toMatch(/^<conversation-record>[\s\S]*Summary number[\s\S]*<\/conversation-record>/);
  expect(second.content.endsWith(history.at(-rest.length - 1).content)).toBe(true);
  expect(rest).toEqual(history.slice(-rest.length));
  expect(upstream.turns()[0].tokens).toBeLessThan(3000 * (2 / 3));
});

test("the summariser gets plain text in chunks that fit, each with the summary before it", async () => {
  const { upstream, pleat } = await rig({ window: 4000 });
  await pleat.chat({ messages: long(), temperature: 0.2, user: "someone" });

  const calls = upstream.summaries();
  expect(calls.length).toBeGreaterThan(1);
  for (const { body, overflowed, headers } of calls) {
    expect(Object.keys(body)).toEqual(["user", "reasoning_effort", "model", "messages", "max_tokens"]);
    expect(overflowed).toBeUndefined();
    expect(headers.authorization).toBe("Bearer sk-test");
  }
  expect(calls[1].body.messages[1].content).toContain("Summary number 1.");
  const read = calls.flatMap(({ raw }) => raw.toString().match(/Answer \d+\./g));
  expect(read).toEqual(read.map((_, n) => `Answer ${n}.`));
});

test("a compaction is logged, with no content and no key", async () => {
  const { pleat } = await rig({ window: 4000 });
  await pleat.chat(long(), { "x-conversation-id": "private-label" });
  expect(pleat.logs.map(({ msg }) => msg)).toEqual(
    expect.arrayContaining(["embedded run auto-compaction start", "embedded run auto-compaction complete"]),
  );
  expect(JSON.stringify(pleat.logs)).not.toMatch(/sk-test|Question|Summary number|private-label/);
});

test("after a restart no summary is made again, and the view has the same bytes", async () => {
  const { upstream, pleat } = await rig({ window: 4000 });
  await pleat.chat(long());
  await pleat.close();
  const calls = upstream.summaries().length;

  const again = await startPleat({ upstream, window: 4000, dataDir: pleat.dataDir });
  expect((await again.chat(long())).action).toBe("reused");
  await again.idle();
  expect(upstream.summaries()).toHaveLength(calls);
  expect(upstream.seen()).toBe(upstream.turns()[0].raw.toString());
});

test("20 identical requests at once make one summary", async () => {
  const { upstream, pleat } = await rig({ window: 16_000 });
  const history = [...exchanges(70), user("And now?")];
  const answers = await Promise.all(Array.from({ length: 20 }, () => pleat.chat(history)));
  await pleat.idle();
  expect(answers.map(({ status }) => status)).toEqual(Array(20).fill(200));
  expect(upstream.summaries()).toHaveLength(1);
  expect(new Set(upstream.turns().map(({ raw }) => raw.toString())).size).toBe(1);
});

test("a summary goes on when its client leaves, and the retry uses it", async () => {
  const [asked, release] = [gate(), gate()];
  const { upstream, pleat } = await rig({ window: 16_000 });
  const { summary } = upstream.script;
  upstream.script.summary = async (request) => {
    asked.open();
    await release.opened;
    return summary(request);
  };
  const history = [...exchanges(70), user("And now?")];
  const leaving = new AbortController();
  const first = fetch(`${pleat.url}/chat/completions`, {
    method: "POST",
    headers: { authorization: "Bearer sk-test" },
    body: JSON.stringify({ model: "m", messages: history }),
    signal: leaving.signal,
  });
  await asked.opened;
  leaving.abort();
  await expect(first).rejects.toThrow();
  release.open();
  expect((await pleat.chat(history)).status).toBe(200);
  expect(upstream.summaries()).toHaveLength(1);
});

test("finished chunks are kept when a later one fails", async () => {
  const { upstream, pleat } = await rig({ window: 4000 });
  upstream.script.intercept = ({ purpose, ordinal }, response) =>
    purpose === "summary" && ordinal === 3 && sendJson(response, 500, { error: { message: "Down." } });
  const chat = pleat.conversation({ messages: exchanges(60) });
  expect((await chat.say("One.")).action).toBe("degraded");
  expect(upstream.seen()).toContain("Summary number 2.");
  await chat.say("Two.");
  await pleat.idle();
  expect((await chat.say("Three.")).action).toBe("reused");
  expect(upstream.summaries().filter(({ raw }) => raw.includes("Answer 0."))).toHaveLength(1);
});

test("a digest stands in when the summariser is down", async () => {
  const intercept = ({ purpose }, response) => purpose && sendJson(response, 503, "Unavailable");
  const { upstream, pleat } = await rig({ window: 4000, script: { intercept } });
  const answer = await pleat.chat(long());
  expect([answer.status, answer.action, answer.headers["x-pleat-degraded"]]).toEqual([200, "degraded", "digest"]);
  expect(upstream.seen()).toContain("Question 0.");
});

test("a digest stands in when the summariser takes longer than timeoutSeconds", async () => {
  const script = { summary: () => gate().opened };
  const { pleat } = await rig({ window: 4000, script, config: configWith({ timeoutSeconds: 1 }) });
  expect((await pleat.chat(long())).headers["x-pleat-degraded"]).toBe("digest");
});

test("a long tool loop is cut inside its turn, whose request is carried word for word", async () => {
  const { upstream, pleat } = await rig({ window: 4000, script: { alternation: true } });
  const request = `Find why the build fails. ${filler(150)}`;
  const rounds = Array.from({ length: 30 }, (_, n) => toolRound("call_0", "run", { n }, filler(300, n)));
  const history = [...exchanges(3), user(request), ...rounds.flat()];
  expect((await pleat.chat(history)).status).toBe(200);

  const [checkpoint, ...tail] = upstream.turns()[0].body.messages;
  expect(checkpoint.content).toContain(request);
  expect(tail[0].tool_calls).toHaveLength(1);
  expect(tail).toEqual(history.slice(-tail.length));
});

test("the newest message stays whole while it fits the window beside the checkpoint", async () => {
  const { upstream, pleat } = await rig({ window: 8000 });
  const newest = filler(6800);
  const answer = await pleat.chat([...exchanges(40), user(newest)]);
  expect(answer.action).toBe("compacted");
  expect(upstream.seen()).toContain(newest);
});

test("a newest group past the window is clipped to its head and end, and the response says so", async () => {
  const { upstream, pleat } = await rig({ window: 4000 });
  const call = toolCall("a", "write", { path: "big.txt", text: filler(9000, 1) });
  const output = `HEAD ${filler(9000, 2)} END`;
  const answer = await pleat.chat([
    user("Write it."),
    { ...assistant(null), tool_calls: [call] },
    { role: "tool", tool_call_id: "a", content: output },
  ]);
  expect([answer.status, answer.headers["x-pleat-degraded"]]).toEqual([200, "clipped"]);
  const [, asked, result] = upstream.turns().at(-1).body.messages;
  expect(JSON.parse(asked.tool_calls[0].function.arguments).path).toBe("big.txt");
  expect(textOf(result)).toMatch(/^HEAD [\s\S]+clipped[\s\S]+ END$/);
});

test("an image counts as an image, not as its base64", async () => {
  const { upstream, pleat } = await rig({ window: 4000 });
  const image = { type: "image_url", image_url: { url: `data:image/png;base64,${"QUJD".repeat(200_000)}` } };
  expect((await pleat.chat([user([{ type: "text", text: "What is this?" }, image])])).action).toBe("none");
  expect(upstream.summaries()).toEqual([]);
});

test("the budget follows the usage of a model that counts three times as many tokens", async () => {
  const { upstream, pleat } = await rig({ window: 8000, script: { ratio: 3 } });
  const chat = pleat.conversation();
  for (let turn = 0; turn < 40; turn++) expect((await chat.say(filler(150, turn))).status).toBe(200);
  expect(upstream.requests.filter(({ overflowed }) => overflowed)).toEqual([]);
});

test("a checkpoint made for a small window is skipped by a model that holds the whole history", async () => {
  const { upstream, pleat } = await rig({ window: 4000 });
  await pleat.chat(long());
  await pleat.close();
  upstream.script.window = 100_000;
  const roomy = await startPleat({ upstream, window: 100_000, dataDir: pleat.dataDir });
  expect((await roomy.chat(long())).action).toBe("none");
  expect(upstream.turns().at(-1).body.messages).toEqual(long());
});

test("keepRecentTokens sets the tail, and reserveTokens the trigger", async () => {
  const config = configWith({ keepRecentTokens: 500, reserveTokens: 1000, reserveTokensFloor: 0 });
  const { upstream, pleat } = await rig({ window: 16_000, config });
  expect((await pleat.chat([...exchanges(62), user("And now?")])).action).toBe("none");
  expect((await pleat.chat([...exchanges(80, 200, 1), user("And now?")])).action).toBe("compacted");
  expect(upstream.turns().at(-1).body.messages).toHaveLength(5);
});

test("with compaction.enabled off, only a refusal compacts", async () => {
  const { pleat } = await rig({ window: 4000, config: configWith({ enabled: false }) });
  expect((await pleat.chat([...exchanges(17), user("And now?")])).action).toBe("none");
  expect((await pleat.chat(long())).action).toBe("recovered");
});

import { expect, test } from "vitest";
import { callOutput, functionCall, respond } from "../responses/client.js";
import { assistant, filler, user } from "../support/histories.js";
import { rig, startPleat } from "../support/pleat.js";
import { sendJson } from "../support/upstream.js";

const url = (n: number) => `https://pictures.example/${n}.png`;
const showing = (...numbers: number[]) => [
  { type: "text", text: `Look at ${numbers}.` },
  ...numbers.map((n) => ({ type: "image_url", image_url: { url: url(n) } })),
];
const range = (from: number, to: number) => Array.from({ length: to - from }, (_, n) => from + n);
const shown = (count: number) => range(0, count).flatMap((n) => [user(showing(n)), assistant("Seen.")]);
const picturesIn = ({ raw }) =>
  [...raw.toString().matchAll(/url":"https:\/\/pictures\.example\/(\d+)\.png/g)].map(([, n]) => Number(n));

function limitedTo(most: number, message = `At most ${most} image(s) may be provided in one request.`) {
  const intercept = (request, response) => {
    request.refused = !request.purpose && picturesIn(request).length > most;
    return request.refused && sendJson(response, 400, { error: { message } });
  };
  return rig({ window: 200_000, script: { intercept } });
}

test.each([
  ["states the limit", undefined, false],
  ["states no figure", "Too many images in the request.", true],
])("after one refusal that %s, a chat goes on with its newest images and all its text", async (_, message, stream) => {
  const { upstream, pleat } = await limitedTo(8, message);
  const { say } = pleat.conversation({ stream });
  for (const n of range(0, 30)) {
    expect(await say(showing(n))).toMatchObject({ status: 200, headers: { "x-pleat-window": "200000" } });
    const sent = picturesIn(upstream.turns().at(-1));
    expect(sent).toEqual(range(n + 1 - sent.length, n + 1));
    expect(sent.length).toBeGreaterThanOrEqual(Math.min(n + 1, 3));
  }
  expect(upstream.seen()).toContain("Look at 0.");
  expect(upstream.turns().filter(({ refused }) => refused)).toHaveLength(1);
  expect(upstream.summaries()).toEqual([]);
});

test("images go half a limit at a time, so that the prompt's prefix holds in between", async () => {
  const { upstream, pleat } = await limitedTo(8);
  const { say } = pleat.conversation({ messages: shown(8) });
  for (const n of range(8, 16)) await say(showing(n));
  const answered = upstream.turns().filter(({ refused }) => !refused);
  expect(answered.map((turn) => picturesIn(turn)[0])).toEqual([4, 4, 4, 4, 8, 8, 8, 8]);
  expect((await say("Thanks.")).headers["x-pleat-degraded"]).toBe("clipped");
});

test("a limit far below the history's images is found with no figure to go by", async () => {
  const { pleat } = await limitedTo(5, "Too many images in the request.");
  expect((await pleat.chat([...shown(100), user("Thanks.")])).status).toBe(200);
});

test("in a tool loop on Responses, the request's image stays beside the newest results'", async () => {
  const { upstream, pleat } = await limitedTo(4);
  const image = (n: number) => [{ type: "input_image", image_url: url(n) }];
  const steps = range(1, 10).flatMap((n) => [functionCall(`c${n}`), callOutput(`c${n}`, image(n))]);
  expect((await respond(pleat, [user(image(0)), ...steps])).said).toBe("OK.");
  expect(picturesIn(upstream.turns().at(-1))).toEqual([0, 7, 8, 9]);
});

test("screenshots in items that Pleat may not edit are folded", async () => {
  const { upstream, pleat } = await limitedTo(10);
  const steps = range(0, 20).flatMap((n) => [
    { type: "computer_call", call_id: `c${n}`, action: { type: "type", text: filler(200, n) } },
    { type: "computer_call_output", call_id: `c${n}`, output: { type: "computer_screenshot", image_url: url(n) } },
  ]);
  const answer = await respond(pleat, [user("Fill in the form."), ...steps]);
  expect([answer.said, answer.headers["x-pleat-window"]]).toEqual(["OK.", "200000"]);
  expect(picturesIn(upstream.turns().at(-1))).toContain(19);
});

test("a request that itself has too many images gets the upstream's error, and the chat is not stuck", async () => {
  const { upstream, pleat } = await limitedTo(2);
  const messages = [...shown(1), user(showing(1, 2, 3))];
  expect(await pleat.chat(messages)).toMatchObject({ status: 400, text: expect.stringContaining("At most 2") });
  expect((await pleat.chat([...messages, assistant("Sorry."), user(showing(4))])).status).toBe(200);
  expect(upstream.turns()).toHaveLength(2);
});

test("a refusal of the number of images clips no text", async () => {
  const { upstream } = await limitedTo(1);
  const text = filler(5000);
  const small = await startPleat({ upstream, window: 4000 });
  const calls = range(0, 2).map((n) => functionCall(`c${n}`));
  const results = range(0, 2).map((n) =>
    callOutput(`c${n}`, [
      { type: "input_text", text },
      { type: "input_image", image_url: url(n) },
    ]),
  );
  expect((await respond(small, [user("Look."), ...calls, ...results])).said).toBe("OK.");
  expect(upstream.seen().split(text)).toHaveLength(3);
});

test("one oversized image is no overflow", async () => {
  const { upstream, pleat } = await limitedTo(0, "messages.0.content.1.image: image exceeds 5 MB maximum");
  expect((await pleat.chat([...shown(6), user("Thanks.")])).status).toBe(400);
  expect(upstream.turns()).toHaveLength(1);
});

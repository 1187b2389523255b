// With stored history Pleat has the only copy: a turn is stored, or its client gets an error.
import OpenAI from "openai";
import { expect, onTestFinished, test, vi } from "vitest";
import { Recorder } from "../../src/store/recorder.js";
import { eventually, stopClock } from "../support/clock.js";
import { assistant, exchanges, gate, user } from "../support/histories.js";
import { rig, startPleat } from "../support/pleat.js";
import { sendJson } from "../support/upstream.js";
import { impatiently, openFile } from "./store-faults.js";

const STORED = { "x-pleat-history": "stored", "x-conversation-id": "one" };
const FIRST = [user("One."), assistant("OK.")];

async function storing(options = {}) {
  const { upstream, pleat } = await rig(options);
  await pleat.chat([user("One.")], STORED);
  const [file, writes] = [openFile(pleat.dataDir), vi.spyOn(Recorder.prototype, "record")];
  onTestFinished(() => writes.mockRestore());
  const sdk = new OpenAI({ baseURL: pleat.url, apiKey: "sk-test", maxRetries: 0, defaultHeaders: STORED });
  return {
    ...{ upstream, pleat, file, writes, sdk },
    /** Takes the lock when the next request reaches the upstream, which answers by `send` where that is given. */
    lockAtUpstream(send = (_response) => false) {
      upstream.script.intercept = (_, response) => {
        upstream.script.intercept = () => false;
        file.lock();
        return send(response);
      };
    },
    async retried() {
      const before = writes.mock.calls.length;
      await eventually(() => expect(writes.mock.calls.length).toBeGreaterThan(before + 1), 5);
    },
    async history() {
      expect((await pleat.chat([user("Last.")], STORED)).status).toBe(200);
      return upstream.turns().at(-1).body.messages.slice(0, -1);
    },
  };
}

const frame = (delta, finish_reason = null) =>
  `data: ${JSON.stringify({ choices: [{ index: 0, delta, finish_reason }] })}\n\n`;
const [TEXT, FINISH, DONE] = [frame({ role: "assistant", content: "OK." }), frame({}, "stop"), "data: [DONE]\n\n"];

function inChunks(...chunks: string[]) {
  return async (response) => {
    response.writeHead(200, { "content-type": "text/event-stream" });
    for (const chunk of chunks) await new Promise((resolve) => response.write(chunk, () => setTimeout(resolve, 10)));
    return response.end();
  };
}

/** Reads a stream as far as a client that stops at the first sign of its end. */
async function untilFinished(stream) {
  for await (const event of await stream)
    if (event.choices?.[0]?.finish_reason || event.type === "response.completed") return;
  throw new Error("The stream ended with neither a finish nor an error.");
}
const CHAT = { model: "m", messages: [user("Two.")] };
const chatStream = (sdk) => untilFinished(sdk.chat.completions.create({ ...CHAT, stream: true }));
const FORMS = [
  ["a chat reply", (sdk) => sdk.chat.completions.create(CHAT)],
  ["a Responses reply", (sdk) => sdk.responses.create({ model: "m", input: "Two." })],
  ["a Responses stream", (sdk) => untilFinished(sdk.responses.create({ model: "m", input: "Two.", stream: true }))],
  ["a chat stream", chatStream, inChunks(TEXT, FINISH, DONE)],
  ["a stream in one chunk", chatStream, inChunks(TEXT + FINISH + DONE)],
  ["a stream that finishes in its first chunk", chatStream, inChunks(TEXT + FINISH, DONE)],
  ["a stream with no closing frame", chatStream, inChunks(TEXT, FINISH)],
  ["a stream with no last blank line", chatStream, inChunks(TEXT, FINISH.trimEnd())],
  [
    "a stream cut inside its frames",
    chatStream,
    inChunks(TEXT + FINISH.slice(0, 20), `${FINISH.slice(20)}data: [DO`, "NE]\n\n"),
  ],
].map(([name, ask, send]) => ({ name, ask, send }));

test.each(FORMS)(
  "$name raises an error where it cannot be stored, and waits out a shorter lock",
  async ({ ask, send }) => {
    const { sdk, file, lockAtUpstream, retried, history } = await storing();
    lockAtUpstream(send);
    await impatiently(async () => {
      await expect(ask(sdk)).rejects.toMatchObject({ code: "store_unavailable" });
      file.unlock();
    });

    // The store is still being left alone after that failure, since the clock stands.
    lockAtUpstream(send);
    const again = ask(sdk);
    await retried();
    stopClock()(8000);
    await retried();
    file.unlock();
    await again;
    expect(await history()).toEqual([...FIRST, user("Two."), assistant("OK.")]);
  },
);

test.each(["/status", "/compact", "/new"])("%s fails where the messages with it cannot be stored", async (command) => {
  const { pleat, writes, history } = await storing({ window: 16_000 });
  writes.mockRejectedValue(Object.assign(new Error("database or disk is full"), { code: "SQLITE_FULL" }));
  const answer = await impatiently(() => pleat.chat([...exchanges(5), user(command)], STORED));
  expect([answer.status, answer.json.error.code]).toEqual([503, "store_unavailable"]);
  writes.mockRestore();
  expect(await history()).toEqual(FIRST);
});

test("a turn whose client left while it waited is not stored afterwards", async () => {
  const { pleat, sdk, file, lockAtUpstream, retried, history } = await storing();
  stopClock();
  lockAtUpstream();
  const leaving = new AbortController();
  sdk.chat.completions.create(CHAT, { signal: leaving.signal }).catch(() => {});
  await retried();
  leaving.abort();
  await eventually(() => expect(pleat.logs).toContainEqual(expect.objectContaining({ status: 499 })));
  file.unlock();
  expect(await history()).toEqual(FIRST);
});

test("a stream that breaks after its closing frame is stored, and ends well", async () => {
  const { upstream, pleat, history } = await storing();
  upstream.script.intercept = ({ body }, response) =>
    body.stream &&
    response
      .writeHead(200, { "content-type": "text/event-stream" })
      .write(TEXT + FINISH + DONE, () => response.socket.end());
  expect((await pleat.chat({ ...CHAT, stream: true }, STORED)).text).toBe(TEXT + FINISH + DONE);
  expect(await history()).toEqual([...FIRST, user("Two."), assistant("OK.")]);
});

test("a 200 whose reply cannot be read is not passed off as a stored turn", async () => {
  const { upstream, pleat } = await storing();
  upstream.script.intercept = (_, response) => sendJson(response, 200, { role: "assistant", said: "OK." });
  expect((await pleat.chat(CHAT, STORED)).json.error.code).toBe("unreadable_reply");
});

test("when a lease has lapsed, the slower replica's turn fails and does not displace the other's", async () => {
  const { upstream, pleat, file, history } = await storing();
  const other = await startPleat({ upstream, dataDir: pleat.dataDir });
  const [arrived, answer] = [gate(), gate()];
  upstream.script.reply = ({ raw }) => {
    arrived.open();
    return raw.includes("Slow.") ? answer.opened : "OK.";
  };
  const slow = pleat.chat([user("Slow.")], STORED);
  await arrived.opened;
  const quick = other.chat([user("Two.")], STORED);
  await eventually(() => {
    file.exec("delete from leases");
    expect(upstream.seen()).toContain("Two.");
  });
  expect((await quick).status).toBe(200);
  answer.open("Late.");
  expect((await slow).json.error.code).toBe("conversation_changed");
  expect(await history()).toEqual([...FIRST, user("Two."), assistant("OK.")]);
});

test("after a long first turn has failed, another opening is stored", async () => {
  const { upstream, pleat } = await rig({ window: 16_000 });
  upstream.script.intercept = ({ purpose }, response) => !purpose && sendJson(response, 500, {});
  expect((await pleat.chat([...exchanges(70), user("And?")], STORED)).status).toBe(500);
  upstream.script.intercept = () => false;
  for (const text of ["One.", "Two."]) await pleat.chat([user(text)], STORED);
  expect(upstream.turns().at(-1).body.messages).toEqual([...FIRST, user("Two.")]);
});

test.each([
  ["refusal", [{ refusal: "I will" }, { refusal: " not." }], "I will not."],
  ["images", [{ images: [{ index: 0 }] }, { images: [{ index: 1 }] }], [{ index: 0 }, { index: 1 }]],
])("a stream's %s is stored", async (field, deltas, whole) => {
  const { upstream, pleat, history } = await storing();
  upstream.script.intercept = (_, response) => inChunks(...deltas.map((delta) => frame(delta)), FINISH, DONE)(response);
  await pleat.request("POST", "/v1/chat/completions", { ...CHAT, stream: true }, STORED);
  upstream.script.intercept = () => false;
  expect((await history()).at(-1)[field]).toEqual(whole);
});

test.each([
  [
    "a stream that finishes with an error",
    "chat/completions",
    { ...CHAT, stream: true },
    inChunks(TEXT, frame({}, "error"), DONE),
    200,
  ],
  [
    "a response that is still queued",
    "responses",
    { model: "m", input: "Two.", background: true },
    (response) => sendJson(response, 200, { status: "queued", output: [] }),
    502,
  ],
])("%s leaves the history as it was", async (_, route, body, send, status) => {
  const { upstream, pleat, history } = await storing();
  upstream.script.intercept = (_, response) => send(response);
  expect((await pleat.request("POST", `/v1/${route}`, body, STORED)).status).toBe(status);
  upstream.script.intercept = () => false;
  expect(await history()).toEqual(FIRST);
});

// Conversations go on under seeded faults of the upstream, the summariser and the client, and the promises hold.
import { request as httpRequest } from "node:http";
import { setTimeout as sleep } from "node:timers/promises";
import { expect, test } from "vitest";
import { bodyIn, DIALECT_NAMES, DIALECTS, sendIn } from "../support/dialects.js";
import { assistant, filler, seeded, user } from "../support/histories.js";
import { configWith, rig } from "../support/pleat.js";
import { RUNS, SEED, THOROUGH } from "../support/runs.js";
import { protocolOf, sendJson, stretchIn, summaryOf } from "../support/upstream.js";

/** With fewer, some faults are never drawn. */
const TURNS = Math.max(80, RUNS * 4);
const REPLY = "Grüße, 世界 😀.";

function bytesOf(request, usage = { input: protocolOf(request).tokens(request.body, request), output: 5 }) {
  const [said, protocol] = [{ content: REPLY }, protocolOf(request)];
  return Buffer.from(
    request.body.stream
      ? protocol.frames(said, request, usage).join("")
      : JSON.stringify(protocol.whole(said, request, usage)),
  );
}
const begin = (request, response) => {
  const type = request.body.stream ? (protocolOf(request).streamType ?? "text/event-stream") : "application/json";
  return response.writeHead(200, { "content-type": type });
};
const half = (request) => bytesOf(request).subarray(0, bytesOf(request).indexOf("世") + 1);

/** Those that `pass` must still give the client the whole reply. The others must fail where the client sees it. */
const UPSTREAM = {
  pass: {
    async "drips bytes, splitting characters"(request, response) {
      begin(request, response);
      for (const byte of bytesOf(request)) await new Promise((next) => response.write(Buffer.of(byte), next));
      response.end();
    },
    "claims a huge usage": (request, response) =>
      begin(request, response).end(bytesOf(request, { input: 9e9, output: -1 })),
    "claims a tiny usage": (request, response) =>
      begin(request, response).end(bytesOf(request, { input: 3, output: 0 })),
  },
  fail: {
    "resets at once": (_, response) => response.destroy(),
    "resets half way": (request, response) => begin(request, response).write(half(request), () => response.destroy()),
    "stalls before its headers": () => {},
    "stalls half way": (request, response) => begin(request, response).write(half(request)),
    "answers HTML": (_, response) =>
      response.writeHead(502, { "content-type": "text/html" }).end("<h1>Bad gateway</h1>"),
    "overflows on every try": (_, response) => sendJson(response, 400, { error: { code: "context_length_exceeded" } }),
  },
};

const complete = (response, request, content, finish_reason = "stop") =>
  sendJson(response, 200, protocolOf(request).whole({ content, finish_reason }, request, { input: 0, output: 0 }));
const SUMMARISER = {
  "is down": (response) => response.destroy(),
  "is rate-limited": (response) => sendJson(response, 429, { error: { message: "Too many tokens per minute." } }),
  "is too slow": () => {},
  "answers HTML": (response) => response.end("<h1>Sign in</h1>"),
  "is empty": (response, request) => complete(response, request, ""),
  "is cut off": (response, request) => complete(response, request, summaryOf("FLAWED and cut o"), "length"),
  "is longer than its input": (response, request) => complete(response, request, summaryOf(`FLAWED ${filler(6000)}`)),
};

/** A client that gives up at a stage of its request, or reads at a crawl. */
function misbehave(url: string, body: string, headers, stage: number) {
  return new Promise((resolve) => {
    const sent = httpRequest(url, {
      method: "POST",
      headers: { ...headers, "content-length": Buffer.byteLength(body) },
    });
    sent.on("error", () => {}).on("close", resolve);
    if (stage === 0) return sent.write(body.slice(0, body.length / 2), () => sent.destroy());
    sent.end(body, () => stage === 1 && sent.destroy());
    if (stage === 2) setTimeout(() => sent.destroy(), 5);
    sent.on("response", async (response) => {
      if (stage === 3) return response.once("data", () => sent.destroy());
      await sleep(30);
      response.on("error", () => {}).resume();
    });
  });
}

async function converse(dialect: string, turns: number, faults: { upstream?; summariser?; client? }) {
  const { path, headers: headersFor } = DIALECTS[dialect];
  const random = seeded(SEED);
  const pick = (choices) => Object.values(choices)[Math.floor(random() * Object.keys(choices).length)];
  const echo = ({ raw }) => summaryOf([...new Set(raw.toString().match(/owner_\w/g))].join(" "));
  const { upstream, pleat } = await rig({
    window: 3000,
    // A healthy summary that misses this limit is one more fault of the summariser's, which must do no harm.
    config: configWith(faults.summariser && { timeoutSeconds: 1 }),
    script: { alternation: true, reply: () => REPLY, summary: echo },
  });
  const route = pleat.settings.routes.default;
  const owners = ["a", "b"].map((name) => ({
    name,
    messages: [],
    headers: { ...headersFor(name), authorization: `Bearer ${name}`, "x-conversation-id": "same" },
  }));
  const read = [];

  for (let turn = 0; turn < turns; turn++) {
    const { name, messages, headers } = pick(owners);
    messages.push(user(`Turn ${turn} of owner_${name}. ${filler(100 + random() * 300, turn)}`));
    const usage = dialect === "chat" && { stream_options: { include_usage: true } };
    const body = JSON.stringify(bodyIn(dialect, messages, { stream: random() < 0.5, ...usage }));
    const summaryFault = faults.summariser && random() < 0.6 ? pick(SUMMARISER) : undefined;
    const send = async (fault?) => {
      upstream.script.intercept = (request, response) => {
        const applied = request.purpose ? summaryFault : request.path === path && fault;
        if (applied)
          Promise.resolve(request.purpose ? applied(response, request) : applied(request, response)).catch(() => {});
        return Boolean(applied);
      };
      return sendIn(dialect, pleat, body, headers).catch(() => ({ status: 0 }));
    };

    if (faults.client && random() < 0.7) await misbehave(pleat.origin + path, body, headers, Math.floor(random() * 5));
    if (faults.upstream && random() < 0.25) {
      const fault = pick(UPSTREAM.fail);
      if (fault.name.startsWith("stalls")) {
        // Only the call that stalls gets a timeout, so the summaries that this turn sets off are seen to first.
        await send(UPSTREAM.fail["answers HTML"]);
        await pleat.idle();
        route.timeoutMs = 100;
      }
      const before = upstream.turns().length;
      expect((await send(fault)).status, "promise 1: a failure shows").not.toBe(200);
      route.timeoutMs = undefined;
      expect(upstream.turns().length - before, "promise 7").toBeLessThanOrEqual(faults.client ? 5 : 4);
    }
    const answer = await send(faults.upstream && random() < 0.5 ? pick(UPSTREAM.pass) : undefined);
    expect([answer.status, answer.said], "promises 1 and 6").toEqual([200, REPLY]);
    if (answer.action === "none")
      expect(
        upstream.turns().some(({ raw }) => raw.toString() === body),
        "promise 1",
      ).toBe(true);
    messages.push(assistant(REPLY));

    expect(upstream.faults(), "promise 2").toEqual([]);
    for (const { raw, body: sent, headers: given, purpose, answered } of upstream.requests.splice(0)) {
      const key = given["x-api-key"] ?? given.authorization?.at(-1);
      expect(raw.toString(), "promise 4").not.toMatch(key === "a" ? "owner_b" : "owner_a");
      expect(raw.toString()).not.toContain("## Decisions\\n- FLAWED");
      if (purpose === "summary" && answered) read.push(...(stretchIn({ body: sent }).match(/Turn \d+ of/g) ?? []));
    }
  }

  expect(read.length).toBeGreaterThan(0);
  if (!faults.summariser) expect(read, "promise 3").toEqual([...new Set(read)]);
  for (const { messages, headers } of owners) {
    const { text } = await pleat.get("/pleat/conversations/same/transcript", headers);
    const stored = text
      .trim()
      .split("\n")
      .flatMap((line) => JSON.parse(line).message?.content[0].text ?? []);
    expect(stored, "promise 5").toEqual(messages.map(({ content }) => content));
  }
  expect(pleat.logs.filter(({ level }) => level === "error")).toEqual([]);
}

const ALL = ["upstream", "summariser", "client"];
const cases = DIALECT_NAMES.flatMap((dialect) => {
  // A short run gives the other dialects one brief conversation, and a summariser that never makes them wait.
  if (dialect !== "chat" && !THOROUGH) return [[dialect, ["upstream", "client"], 30]];
  return [...ALL.map((name) => [name]), ALL].map((names) => [dialect, names, TURNS]);
});

test.each(cases)(
  "in %s, the promises hold under faults of %j",
  (dialect, names, turns) => converse(dialect, turns, Object.fromEntries(names.map((name) => [name, true]))),
  TURNS * 5000,
);

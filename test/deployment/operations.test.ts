import { once } from "node:events";
import { connect } from "node:net";
import { expect, onTestFinished, test } from "vitest";
import { eventually } from "../support/clock.js";
import { oversized } from "../support/folding.js";
import { exchanges, filler, gate, user } from "../support/histories.js";
import { configWith, rig, spawnPleat } from "../support/pleat.js";
import { startUpstream, summaryOf } from "../support/upstream.js";

const HI = [user("Hi")];
const limited = (limits, options = {}) => rig({ config: configWith({}, { limits }), ...options });

test("the probes answer, and the metrics count what happened under labels that name nobody", async () => {
  const { pleat } = await rig({ window: 16_000, known: false });
  expect([(await pleat.get("/healthz")).json, (await pleat.get("/readyz")).json]).toEqual([
    { status: "ok" },
    { status: "ok", store: "ok" },
  ]);
  for (const history of [[...exchanges(90), user("And?")], oversized(1), oversized(1)]) await pleat.chat(history);
  const { text } = await pleat.get("/metrics");
  for (const line of [
    /^pleat_added_latency_seconds_count 3$/m,
    /^pleat_checkpoint_lookups_total\{result="hit"\} 1$/m,
    /^pleat_checkpoint_lookups_total\{result="miss"\} 1$/m,
    /^pleat_compactions_total\{trigger="overflow",outcome="summary"\} 1$/m,
    /^pleat_overflows_total\{outcome="recovered"\} 1$/m,
    /^pleat_tokens_received_total \d{5}$/m,
    /^pleat_tokens_sent_total \d{5}$/m,
    /^pleat_summary_tokens_total\{purpose="summary",direction="input"\} \d{5}$/m,
  ])
    expect(text).toMatch(line);
  expect(new Set(text.match(/\w+(?==")/g))).toEqual(
    new Set(["action", "result", "trigger", "outcome", "purpose", "direction", "le"]),
  );
});

test("each request is logged under the id that its response carries", async () => {
  const { pleat } = await rig({ window: 16_000 });
  const requestId = (await pleat.chat(oversized())).headers["x-pleat-request-id"];
  await eventually(() =>
    expect(pleat.logs).toContainEqual(
      expect.objectContaining({ msg: "request", requestId, status: 200, action: "compacted" }),
    ),
  );
});

test("requestsPerMinute gives each key its own allowance, and a 429 with retry-after", async () => {
  const { pleat } = await limited({ requestsPerMinute: 2 });
  const answers = [await pleat.chat(HI), await pleat.chat(HI), await pleat.chat(HI, { "x-pleat-scope": "other" })];
  expect(answers.map(({ status }) => status)).toEqual([200, 200, 429]);
  expect(Number(answers[2].headers["retry-after"])).toBeGreaterThan(0);
  expect((await pleat.chat(HI, { authorization: "Bearer sk-other" })).status).toBe(200);
});

test("past inFlightBytes a request gets a 503 with retry-after, until there is room again", async () => {
  const [asked, release] = [gate(), gate()];
  const reply = () => {
    asked.open();
    return release.opened;
  };
  const { pleat } = await limited({ inFlightBytes: "100kb" }, { script: { reply } });
  const large = [user(filler(10_000))];
  const first = pleat.chat(large);
  await asked.opened;
  expect(await pleat.chat(large)).toMatchObject({ status: 503, headers: { "retry-after": "1" } });
  release.open("OK.");
  await first;
  expect((await pleat.chat(large)).status).toBe(200);
});

test("a client that announces a body and sends none of it holds no room", async () => {
  const { pleat } = await limited({ inFlightBytes: "100kb" });
  const socket = connect(Number(new URL(pleat.origin).port), "127.0.0.1");
  onTestFinished(() => socket.destroy());
  socket.write(
    "POST /v1/chat/completions HTTP/1.1\r\nhost: localhost\r\ncontent-length: 99000\r\nexpect: 100-continue\r\n\r\n",
  );
  await once(socket, "data");
  expect((await pleat.chat([user(filler(10_000))])).status).toBe(200);
});

test("a tenant with too many conversations waiting for a summary gets a digest, and others their summary", async () => {
  const release = gate();
  const summary = ({ headers }) => (headers.authorization.includes("other") ? summaryOf("Quick.") : release.opened);
  const { pleat } = await limited({ summariesPerTenant: 1 }, { window: 2000, script: { summary } });
  const historyOf = (n) => [...exchanges(10, 200, n), user("And?")];
  const answers = Array.from({ length: 17 }, (_, n) => pleat.chat(historyOf(n)));
  expect(await Promise.race(answers)).toMatchObject({ status: 200, headers: { "x-pleat-degraded": "digest" } });
  expect((await pleat.chat(historyOf(0), { authorization: "Bearer sk-other" })).action).toBe("compacted");
  release.open(summaryOf("Slow."));
  expect((await Promise.all(answers)).filter(({ action }) => action === "compacted")).toHaveLength(16);
});

test("SIGTERM lets a stream finish, takes nothing new, and exits cleanly", async () => {
  const opened = gate();
  const intercept = ({ method }, response) => {
    if (method === "POST") opened.open(response.writeHead(200, { "content-type": "text/event-stream" }));
    return method === "POST";
  };
  const pleat = await spawnPleat({ upstream: await startUpstream({ intercept }) });
  const answer = pleat.chat({ stream: true, messages: HI });
  const source = await opened.opened;
  source.write('data: {"choices":[{"delta":{"content":"Half, "}}]}\n\n');
  const exited = pleat.stop("SIGTERM");
  await eventually(() => expect(pleat.get("/readyz")).rejects.toThrow());
  source.end('data: {"choices":[{"delta":{"content":"whole."},"finish_reason":"stop"}]}\n\ndata: [DONE]\n\n');
  expect((await answer).message.content).toBe("Half, whole.");
  expect(await exited).toEqual([0, null]);
});

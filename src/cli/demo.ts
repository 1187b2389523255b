import { setTimeout as sleep } from "node:timers/promises";
import { request } from "undici";
import { loadSettings } from "../config/load.js";
import { asObject, asText } from "../json/values.js";
import { DEMO_RULE, DEMO_SYSTEM, DEMO_TICKET, DEMO_TURNS, demoSummary } from "../replay/demo-script.js";
import { Meter, type Part } from "../replay/meter.js";
import { openSandbox } from "../replay/sandbox.js";
import { untilSignalled } from "./serve.js";
import { bar, figure } from "./table.js";

const WINDOW = 3000;
const FRAME_MS = 25;

type Answer = { status: number; headers: Record<string, unknown>; body: unknown };

/** Talks as any stateless client does, until a turn fails or `watch` has seen them all. */
async function converse(baseUrl: string, watch: (turn: number, answer: Answer) => Promise<void> | void): Promise<void> {
  const messages = [{ role: "system", content: DEMO_SYSTEM }];
  for (const [turn, { question, answer }] of DEMO_TURNS.entries()) {
    messages.push({ role: "user", content: question });
    const sent = { headers: { "x-conversation-id": "demo" }, body: JSON.stringify({ model: "scripted", messages }) };
    const {
      statusCode: status,
      headers,
      body,
    } = await request(`${baseUrl}/chat/completions`, { method: "POST", ...sent });
    await watch(turn + 1, { status, headers, body: await body.json() });
    if (status !== 200) return;
    messages.push({ role: "assistant", content: answer });
  }
}

function showFailure(turn: number, { status, body }: Answer): void {
  if (status !== 200)
    console.log(`  Turn ${turn} fails with a ${status}: ${asText(asObject(asObject(body).error).message)}`);
}

function showTurn(turn: number, { headers }: Answer): void {
  const [sent, received] = [Number(headers["x-pleat-tokens-sent"]), Number(headers["x-pleat-tokens-received"])];
  const folded = headers["x-pleat-action"] === "compacted";
  const sizes = `${figure(sent).padStart(5)} sent of ${figure(received).padStart(6)}`;
  if (folded || turn % 5 === 0)
    console.log(`  turn ${String(turn).padStart(3)}  ${bar(sent / WINDOW, 36)}  ${sizes}${folded ? "  ← folded" : ""}`);
}

export async function demo(options: { dashboard?: boolean; port?: string }): Promise<void> {
  let view = "";
  const reply = (prompt: readonly Part[]) => {
    view = prompt.map(({ text }) => text).join("\n\n");
    const asked = DEMO_TURNS.find(({ question }) => view.endsWith(question));
    return JSON.stringify({
      role: "assistant",
      content: asked?.answer ?? "This upstream is scripted, and has no answer to that.",
    });
  };
  const settings = loadSettings({ config: {}, env: {}, flags: { port: options.port ?? 0 } });
  const script = { window: WINDOW, reply, summary: demoSummary };
  const sandbox = await openSandbox(settings, script, new Meter(), { port: settings.port });
  try {
    console.log(
      `The upstream here is SCRIPTED: no model, no key, no network. It has a window of ${figure(WINDOW)} tokens.`,
    );
    console.log("The proxy is the real one.\n\nWithout Pleat");
    await converse(sandbox.upstream, showFailure);

    console.log("\nWith Pleat, the same client (the bar is the window)");
    let answered = 0;
    await converse(`${sandbox.origin}/v1`, async (turn, answer) => {
      if (answer.status !== 200) return showFailure(turn, answer);
      answered++;
      showTurn(turn, answer);
      await Promise.all([sandbox.idle(), process.stdout.isTTY && sleep(FRAME_MS)]);
    });

    console.log(`\n${answered} of ${DEMO_TURNS.length} turns were answered. From turn 2, the model's last view`);
    for (const words of [DEMO_RULE, DEMO_TICKET])
      console.log(`  ${view.includes(words) ? "still holds" : "has lost"}  ${words}`);
    if (!options.dashboard)
      return console.log(
        "\nNext: `pleat demo --dashboard` shows what the model saw, and `pleat serve` runs it for real.",
      );
    console.log(`\nThe dashboard is at ${sandbox.origin}/pleat/ui. Ctrl-C ends the demo and removes its data.`);
    await untilSignalled();
  } finally {
    await sandbox.close();
  }
}

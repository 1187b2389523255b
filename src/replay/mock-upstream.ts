import { once } from "node:events";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { buffer } from "node:stream/consumers";
import { SILENT_TOKEN } from "../compaction/summary/prompts.js";
import { type Meter, type Part, tokensOf } from "./meter.js";

export interface Script {
  window: number;
  /** The JSON of the message that answers a turn. */
  reply(prompt: readonly Part[]): string;
  summary(prompt: readonly Part[]): Promise<string> | string;
  /** Hears of each call for a summary or notes that fits the window. */
  onOwnCall?(prompt: readonly Part[]): void;
}

export interface MockUpstream {
  baseUrl: string;
  close(): void;
}

/** An upstream on loopback with no model behind it. It refuses a prompt past its window, as a real one does. */
export async function startMockUpstream(script: Script, meter: Meter): Promise<MockUpstream> {
  async function answer(purpose: unknown, prompt: Part[]): Promise<[number, string]> {
    const tokens = tokensOf(prompt);
    if (tokens > script.window) {
      const message = `This model's maximum context length is ${script.window} tokens. However, your messages resulted in ${tokens} tokens.`;
      return [400, JSON.stringify({ error: { message, code: "context_length_exceeded" } })];
    }
    if (purpose) script.onOwnCall?.(prompt);
    const said = (content: string) => JSON.stringify({ role: "assistant", content });
    const message = !purpose
      ? script.reply(prompt)
      : said(purpose === "summary" ? await script.summary(prompt) : SILENT_TOKEN);
    return [200, `{"choices":[{"index":0,"message":${message},"finish_reason":"stop"}]}`];
  }

  const server = createServer(async (request, response) => {
    try {
      const prompt = await meter.prompt(await buffer(request));
      const [status, body] = prompt.length > 0 ? await answer(request.headers["x-pleat-purpose"], prompt) : [404, "{}"];
      response.writeHead(status, { "content-type": "application/json" }).end(body);
    } catch {
      response.destroy();
    }
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  return {
    baseUrl: `http://127.0.0.1:${(server.address() as AddressInfo).port}/v1`,
    close: () => server.close().closeAllConnections(),
  };
}

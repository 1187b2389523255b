import { Readable } from "node:stream";
import { z } from "zod";
import { readWhole } from "../compaction/summary/whole-reply.js";
import { chat } from "../dialects/chat/index.js";
import { causeOf } from "../errors.js";
import { UpstreamClient, type UpstreamResponse } from "../upstream/client.js";
import { decodedText } from "../upstream/encoding.js";
import { responseHeaders, single } from "../upstream/headers.js";
import { refusalOf } from "./answerer.js";
import type { Journal } from "./journal.js";

const kept = z.object({ type: z.string(), text: z.string() });

/** Pleat reads a response's body only as a stream. */
function responseOf({ type, text }: z.infer<typeof kept>, statusCode = 200, others = {}): UpstreamResponse {
  const headers = { ...others, "content-type": type, "content-encoding": "identity" };
  return { statusCode, headers, body: Readable.from([Buffer.from(text)]) } as unknown as UpstreamResponse;
}

/** Makes each call for a summary or notes once. A replay that is run again makes the same calls, and gets what they got. */
export class SummaryClient extends UpstreamClient {
  /** By purpose, why the latest call failed. */
  readonly #failures = new Map<string, string>();

  constructor(private readonly journal: Journal) {
    super();
  }

  /** Set where Pleat has given up on a call. Going on would pay for summaries that a later run cannot use. */
  get failure(): string | undefined {
    return this.#failures.values().next().value;
  }

  override async ask(...call: Parameters<UpstreamClient["ask"]>): Promise<UpstreamResponse> {
    const [target, route, purpose, body] = call;
    if (route.path !== chat.path) return super.ask(...call);
    const request = `${target.upstream.baseUrl} ${body}`;
    this.#failures.delete(purpose);
    const earlier = kept.safeParse(this.journal.find(request)).data;
    if (earlier) return responseOf(earlier);
    try {
      const response = await super.ask(...call);
      const headers = responseHeaders(response.headers);
      const text = await decodedText(Buffer.from(await response.body.arrayBuffer()), headers);
      const fresh = { type: single(headers["content-type"]) ?? "", text };
      const read = await readWhole(responseOf(fresh, response.statusCode), chat, false);
      if (read.reply) this.journal.keep(request, fresh);
      else this.#failures.set(purpose, refusalOf(read));
      return responseOf(fresh, response.statusCode, headers);
    } catch (error) {
      this.#failures.set(purpose, `no answer (${causeOf(error)})`);
      throw error;
    }
  }
}

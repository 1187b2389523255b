import type { IncomingMessage, ServerResponse } from "node:http";
import type { Assembled } from "../pleat.js";
import { OwnCompaction } from "./own-compaction.js";

/** Routes on which a model writes, and which Pleat only relays. */
const GENERATING =
  /\/(?:(?<!\/chat\/)completions|complete|generate|messages\/batches|invoke[\w-]*|converse[\w-]*)$|:\w*generateContent$/i;

/** What happened in one run, whatever else shares its store. */
export class Tally {
  requests = 0;
  turns = 0;
  compactions = 0;
  /** Turns whose view had extracts in place of a summary. */
  digested = 0;
  tokensNotSent = 0;
  /** How many requests went uncompacted, by route and reason. */
  readonly uncompacted = new Map<string, number>();
  /** The hosts whose keys `--upstream` did not get. */
  readonly keysWithheld = new Set<string>();
  readonly ownCompaction = new OwnCompaction();
  readonly #metrics: Assembled["metrics"][] = [];

  follow(proxy: Assembled): Assembled {
    this.#metrics.push(proxy.metrics);
    proxy.compactions.on("finished", () => this.compactions++);
    proxy.turns.on("replied", (messages) => this.ownCompaction.reply(messages));
    proxy.turns.on("answered", (turn, report) => {
      this.ownCompaction.turn(turn);
      if (!report) return;
      this.turns++;
      this.tokensNotSent += report.received - report.sent;
      if (report.degradations.includes("digest")) this.digested++;
    });
    return proxy;
  }

  request({ method, url = "" }: IncomingMessage, outgoing: ServerResponse): void {
    // Apps probe and list models as they start, also where their calls go elsewhere.
    if (method !== "POST") return;
    this.requests++;
    outgoing.once("close", () => {
      const [path = ""] = url.split("?");
      const reason = outgoing.getHeader("x-pleat-unread") ?? (GENERATING.test(path) && "Pleat only relays this route");
      const key = `${path} (${reason})`;
      // With no messages there is nothing to fold. Ollama's clients load a model that way.
      if (reason && reason !== "no-messages") this.uncompacted.set(key, (this.uncompacted.get(key) ?? 0) + 1);
    });
  }

  async summaryTokens(): Promise<number> {
    const spent = await Promise.all(this.#metrics.map((metrics) => metrics.spent()));
    return spent.reduce((sum, { input, output }) => sum + input + output, 0);
  }
}

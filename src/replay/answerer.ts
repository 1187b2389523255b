import { setTimeout as sleep } from "node:timers/promises";
import { z } from "zod";
import { retryDelay } from "../compaction/summary/rate-limits.js";
import { splitThinking } from "../compaction/summary/thinking.js";
import { readWhole, type WholeReply } from "../compaction/summary/whole-reply.js";
import type { ModelRef, Routes } from "../config/settings.js";
import { chat } from "../dialects/chat/index.js";
import type { Reply } from "../dialects/dialect.js";
import { causeOf, InputError } from "../errors.js";
import { oneLine } from "../history/text.js";
import { asObject, asText, parseJson } from "../json/values.js";
import { Models } from "../models/models.js";
import { count } from "../tokens/counter.js";
import { UpstreamClient } from "../upstream/client.js";
import { type Target, targetFor } from "../upstream/target.js";
import type { Journal } from "./journal.js";
import { type Part, tokensOf } from "./meter.js";

const finished = z.object({
  reply: z.string(),
  cutOff: z.boolean(),
  tokens: z.object({ read: z.number(), cached: z.number(), written: z.number() }),
});

/** `reused`: it came from the journal. */
export type Answer = z.infer<typeof finished> & { reused: boolean };
export type Failed = { failure: string };

const MOST_TRIES = 3;
/** Tokenisers differ, but not by more than this. */
const LEAST_READ = 0.75;
const LONGEST_PAUSE_MS = 65_000;

export function refusalOf({ status, text }: WholeReply): string {
  const { error } = asObject(parseJson(text));
  return `status ${status}: ${oneLine(asText(asObject(error).message) || asText(error) || text || "no reply", 300)}`;
}

const blamesCap = ({ failure }: WholeReply) =>
  failure?.kind === "output-budget" || (failure?.kind === "overflow" && failure.countsOutput);

/** Has a real model answer prompts, each one once. */
export class Answerer {
  readonly #client = new UpstreamClient();
  readonly #closing = new AbortController();
  readonly #target: Target;
  #cutsPrompts = false;
  /** What the model has been found to take. */
  #takes: { temperature?: number; capField: string } = { temperature: 0, capField: "max_tokens" };

  constructor(
    routes: Routes,
    model: ModelRef,
    private readonly journal: Journal,
    private readonly sizes: { window: number; cap: number },
  ) {
    this.#target = targetFor(routes, model, { account: "replay", headers: {}, bringsKey: false });
  }

  /** Some servers cut a long prompt without a word, which would pass for a wrong answer. */
  async checkWindow(): Promise<void> {
    const models = new Models(this.#client, count, { contextWindow: undefined, contextTokens: undefined });
    const { window, source, silent } = await models.limits(this.#target);
    this.#cutsPrompts = silent;
    if (window >= this.sizes.window || (source !== "discovered" && source !== "setting")) return;
    throw new InputError(
      `${this.#target.model} has a window of ${window} tokens there, and this replay's is ${this.sizes.window}. Pass --context-window ${window}, or give the model a larger one.`,
    );
  }

  async answer(prompt: readonly Part[]): Promise<Answer | Failed> {
    const messages = `[${prompt.map(({ json }) => json).join(",")}]`;
    const earlier = finished.safeParse(this.journal.find(messages)).data;
    if (earlier) return { ...earlier, reused: true };
    const outcome = await this.#send(messages);
    if ("failure" in outcome) return outcome;

    const { items, usage, cutOff } = outcome;
    const { answer: reply } = splitThinking(items.map((item) => chat.content(item)?.text ?? "").join(""));
    if (reply === "")
      return { failure: cutOff ? "the model used up its output cap before it answered" : "the reply has no text" };
    if (this.#cutsPrompts && usage.input && usage.input < tokensOf(prompt) * LEAST_READ)
      return {
        failure: `the server read only ${usage.input} of about ${tokensOf(prompt)} tokens. Lower --context-window`,
      };
    const tokens = {
      read: usage.input ?? tokensOf(prompt),
      cached: usage.cached ?? 0,
      written: usage.output ?? (await count([reply]))[0] ?? 0,
    };
    this.journal.keep(messages, { reply, cutOff, tokens });
    return { reply, cutOff, tokens, reused: false };
  }

  close(): Promise<void> {
    this.#closing.abort();
    return this.#client.close();
  }

  async #send(messages: string): Promise<Reply | Failed> {
    for (let [tries, cap] = [0, this.sizes.cap]; ; ) {
      const response = await this.#post(messages, cap).catch(causeOf);
      const broken = typeof response === "string";
      if (!broken && response.reply) return response.reply;
      const failure = broken ? `no answer (${response})` : refusalOf(response);
      if (!broken && response.status === 400 && this.#adapt(response.text)) continue;
      if (++tries === MOST_TRIES) return { failure };
      if (!broken && blamesCap(response)) cap = Math.ceil(cap / 2);
      else if (!broken && response.status !== 429 && response.status < 500) return { failure };
      else await sleep(Math.min((broken ? undefined : retryDelay(response)) ?? 500 * tries, LONGEST_PAUSE_MS));
    }
  }

  /** Models that reason take no temperature, and have another name for the cap. Says whether anything changed. */
  #adapt(refusal: string): boolean {
    const { temperature, capField } = this.#takes;
    if (temperature !== undefined && refusal.includes("temperature")) this.#takes = { capField };
    else if (capField === "max_tokens" && /unsupported.*max_completion_tokens/is.test(refusal))
      this.#takes.capField = "max_completion_tokens";
    else return false;
    return true;
  }

  async #post(messages: string, cap: number): Promise<WholeReply> {
    const { temperature, capField } = this.#takes;
    const fields = JSON.stringify({ model: this.#target.model, temperature, [capField]: cap });
    const response = await this.#client.send(this.#target, chat.path, {
      method: "POST",
      signal: this.#closing.signal,
      headers: { ...this.#target.headers, "content-type": "application/json" },
      body: Buffer.from(`${fields.slice(0, -1)},"messages":${messages}}`),
    });
    return readWhole(response, chat, false);
  }
}

import { LRUCache } from "lru-cache";
import { chat } from "../../dialects/chat/index.js";
import type { Dialect } from "../../dialects/dialect.js";
import { causeOf } from "../../errors.js";
import { encode } from "../../json/bytes.js";
import { parseJson } from "../../json/values.js";
import type { ModelLimits, Models } from "../../models/models.js";
import type { Metrics } from "../../telemetry/metrics.js";
import { type Count, countOne } from "../../tokens/counter.js";
import type { UpstreamClient } from "../../upstream/client.js";
import { decodedText } from "../../upstream/encoding.js";
import { classify } from "../../upstream/failure/classify.js";
import { modelKey, type Target } from "../../upstream/target.js";
import { withoutThinking } from "./audit.js";
import type { Priority, Scheduler } from "./scheduler.js";

export interface ModelCall {
  purpose: "summary" | "memory-flush";
  target: Target;
  limits: ModelLimits;
  /** The turn's own, for models that Chat Completions does not reach. */
  dialect: Dialect;
  system: string;
  user: string;
  cap: number;
}

export type Outcome =
  | { kind: "answer"; text: string; cutOff: boolean }
  /** `explained`: the refusal taught the window or the token ratio. */
  | { kind: "overflow"; explained: boolean }
  | { kind: "failed"; cause: string };

/** A job's claim on the scheduler, and its bill. */
export interface JobContext extends Priority {
  spent: { input: number; output: number };
}

/** What a model has been seen to insist on. */
interface ModelQuirks {
  dialect: Dialect;
  capField: string;
  mostOutput: number;
  takesSystem: boolean;
}

const MOST_ADJUSTMENTS = 4;

/** Puts one question of Pleat's own to a model, with only `model`, the messages and an output cap. */
export class ModelCaller {
  readonly #quirks = new LRUCache<string, ModelQuirks>({ max: 10_000, ttl: 3_600_000 });

  constructor(
    private readonly deps: {
      client: UpstreamClient;
      models: Models;
      scheduler: Scheduler;
      metrics: Metrics;
      count: Count;
    },
    private readonly timeoutMs: number,
  ) {}

  async ask(question: ModelCall, context: JobContext): Promise<Outcome> {
    const { target, limits } = question;
    const { models, scheduler, metrics, count } = this.deps;
    const estimate = (await countOne(count, `${question.system}\n${question.user}`)) + 8;
    const capField = limits.provider.outputCapField ?? "max_tokens";
    let quirks = this.#quirks.get(modelKey(target)) ?? {
      dialect: chat,
      capField,
      mostOutput: Number.POSITIVE_INFINITY,
      takesSystem: true,
    };
    for (let adjustments = 0; ; adjustments++) {
      let answer: { status: number; text: string };
      try {
        const lane = limits.provider.serial ? target.upstream.baseUrl : undefined;
        answer = await scheduler.run(context, lane, (signal) => this.#send(question, quirks, signal));
      } catch (error) {
        return { kind: "failed", cause: causeOf(error) };
      }
      const reply = answer.status < 300 ? quirks.dialect.reply(parseJson(answer.text)) : undefined;
      if (reply) {
        this.#quirks.set(modelKey(target), quirks);
        const text = reply.items.map((item) => quirks.dialect.content(item)?.text ?? "").join("");
        models.observe(target, limits, estimate, reply.usage.input);
        const spent = { input: estimate * limits.ratio, output: reply.usage.output ?? (await countOne(count, text)) };
        context.spent.input += Math.round(spent.input);
        context.spent.output += spent.output;
        metrics.summaryTokens(question.purpose, spent);
        return { kind: "answer", text: withoutThinking(text), cutOff: reply.cutOff };
      }
      const failure = classify(answer.status, answer.text);
      if (failure.kind === "overflow" || (failure.kind === "output-budget" && failure.limit)) {
        models.learnFrom(target, failure, estimate);
        const now = await models.limits(target);
        return { kind: "overflow", explained: now.window / now.ratio < (limits.window / limits.ratio) * 0.9 };
      }
      const adjusted = adjust(quirks, question, answer, failure.kind === "output-budget");
      if (!adjusted || adjustments === MOST_ADJUSTMENTS) return { kind: "failed", cause: `status ${answer.status}` };
      quirks = adjusted;
    }
  }

  async #send({ target, purpose, system, user, cap }: ModelCall, quirks: ModelQuirks, interrupt: AbortSignal) {
    const texts = quirks.takesSystem ? { system, user } : { system: "", user: `${system}\n\n${user}` };
    const prompt = { ...texts, model: target.model, cap: Math.min(cap, quirks.mostOutput), capField: quirks.capField };
    const stop = new AbortController();
    const timer = setTimeout(() => stop.abort(new DOMException("no answer in time", "TimeoutError")), this.timeoutMs);
    interrupt.addEventListener("abort", () => stop.abort());
    try {
      const response = await this.deps.client.ask(
        target,
        quirks.dialect.path,
        purpose,
        encode(quirks.dialect.ask(prompt)),
        stop.signal,
      );
      return {
        status: response.statusCode,
        text: await decodedText(Buffer.from(await response.body.arrayBuffer()), response.headers),
      };
    } finally {
      clearTimeout(timer);
    }
  }
}

/** The change that a refusal asks for, if it asks for one. */
function adjust(
  quirks: ModelQuirks,
  question: ModelCall,
  answer: { status: number; text: string },
  capTooHigh: boolean,
): ModelQuirks | undefined {
  const { status, text } = answer;
  if (
    text.includes(quirks.capField) &&
    /unsupported|not supported|unknown|unrecogni[sz]ed|not permitted|extra_forbidden/i.test(text)
  ) {
    return { ...quirks, capField: quirks.capField === "max_tokens" ? "max_completion_tokens" : "max_tokens" };
  }
  if (capTooHigh) return { ...quirks, mostOutput: Math.floor(Math.min(question.cap, quirks.mostOutput) / 2) };
  if (quirks.takesSystem && /system (?:role|messages?).{0,20}not supported|does not support 'system'/i.test(text)) {
    return { ...quirks, takesSystem: false };
  }
  const elsewhere = status === 404 || status === 405 || text.includes(question.dialect.path);
  return elsewhere && quirks.dialect !== question.dialect ? { ...quirks, dialect: question.dialect } : undefined;
}

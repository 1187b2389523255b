import { chat } from "../../dialects/chat/index.js";
import type { Dialect } from "../../dialects/dialect.js";
import { causeOf } from "../../errors.js";
import { type Count, countOne, type ModelTokens, toModelTokens } from "../../history/tokens.js";
import { encode } from "../../json/bytes.js";
import { parseJson } from "../../json/values.js";
import type { ModelLimits, Models } from "../../models/models.js";
import type { ModelQuirks } from "../../models/quirks.js";
import type { Metrics } from "../../telemetry/metrics.js";
import type { UpstreamClient } from "../../upstream/client.js";
import { decodedText } from "../../upstream/encoding.js";
import { classify, type Failure } from "../../upstream/failure/classify.js";
import type { Target } from "../../upstream/target.js";
import type { JobContext } from "../request.js";
import { withoutThinking } from "./audit.js";
import type { Scheduler } from "./scheduler.js";

export interface ModelCall {
  purpose: "summary" | "memory-flush";
  target: Target;
  limits: ModelLimits;
  /** The turn's own, for models that Chat Completions does not reach. */
  dialect: Dialect;
  system: string;
  user: string;
  cap: ModelTokens;
  signal: AbortSignal;
}

export type CallOutcome =
  | { kind: "answer"; text: string; cutOff: boolean }
  /** `explained`: the refusal taught the window or the token ratio. */
  | { kind: "overflow"; explained: boolean }
  | { kind: "failed"; cause: string };

type Deps = { client: UpstreamClient; models: Models; scheduler: Scheduler; metrics: Metrics; count: Count };
type RawAnswer = { status: number; text: string };

const MOST_ADJUSTMENTS = 4;
const UNKNOWN_FIELD = /unsupported|not supported|unknown|unrecogni[sz]ed|not permitted|extra_forbidden/i;
const NO_SYSTEM_ROLE = /system (?:role|messages?).{0,20}not supported|does not support 'system'/i;

/** Makes one call of Pleat's own to a model, with only `model`, the messages and an output cap. */
export class ModelCaller {
  constructor(
    private readonly deps: Deps,
    private readonly timeoutMs: number,
  ) {}

  async ask(call: ModelCall, context: JobContext): Promise<CallOutcome> {
    const { target, limits } = call;
    const { models, scheduler, metrics, count } = this.deps;
    const estimate = (await countOne(count, `${call.system}\n${call.user}`)) + 8;
    const server = limits.provider.serial ? target.upstream.baseUrl : undefined;
    const usual = { ...quirksOn(chat, limits.provider.outputCapField), mostOutput: Infinity, takesSystem: true };
    let quirks = models.profile(target).quirks.get() ?? usual;
    for (let adjustments = 0; ; adjustments++) {
      let answer: RawAnswer;
      try {
        answer = await scheduler.run(context, server, call.signal, (signal) => this.#send(call, quirks, signal));
      } catch (error) {
        return { kind: "failed", cause: causeOf(error) };
      }
      const reply = answer.status < 300 ? quirks.dialect.reply(parseJson(answer.text)) : undefined;
      if (reply) {
        models.profile(target).quirks.set(quirks);
        const text = reply.items.map((item) => quirks.dialect.content(item)?.text ?? "").join("");
        const input = toModelTokens(estimate, limits.ratio);
        // Pleat's prose may be cheaper than the user's text, and a silent server never corrects too low a ratio.
        const counted = reply.usage.input;
        if (!limits.silent || (counted ?? 0) > input) models.observe(target, limits, estimate, counted);
        const output: number = reply.usage.output ?? (await countOne(count, text));
        context.spent.input += input;
        context.spent.output += output;
        metrics.summaryTokens(call.purpose, { input, output });
        return { kind: "answer", text: withoutThinking(text), cutOff: reply.cutOff };
      }
      const failure = classify(answer.status, answer.text);
      if (failure.kind === "overflow" || (failure.kind === "output-budget" && failure.limit)) {
        models.learnFrom(target, failure, estimate);
        const now = await models.limits(target);
        return { kind: "overflow", explained: now.window / now.ratio < (limits.window / limits.ratio) * 0.9 };
      }
      const change = changeAskedBy(answer, failure, call, quirks);
      if (!change || adjustments === MOST_ADJUSTMENTS) return { kind: "failed", cause: `status ${answer.status}` };
      quirks = { ...quirks, ...change };
    }
  }

  async #send({ target, purpose, system, user, cap }: ModelCall, quirks: ModelQuirks, stop: AbortSignal) {
    const { dialect, takesSystem, mostOutput, capField } = quirks;
    const texts = takesSystem ? { system, user } : { system: "", user: `${system}\n\n${user}` };
    const body = encode(dialect.ask({ ...texts, model: target.model, cap: Math.min(cap, mostOutput), capField }));
    const timeout = AbortSignal.timeout(this.timeoutMs);
    try {
      const response = await this.deps.client.ask(
        target,
        dialect.path,
        purpose,
        body,
        AbortSignal.any([stop, timeout]),
      );
      const bytes = Buffer.from(await response.body.arrayBuffer());
      return { status: response.statusCode, text: await decodedText(bytes, response.headers) };
    } catch (error) {
      // Naming `timeout` here also keeps it alive: Node 20 collects one that only `AbortSignal.any` refers to.
      throw timeout.reason ?? error;
    }
  }
}

const quirksOn = (dialect: Dialect, capField = dialect.capFields[0]) => ({ dialect, capField });

function changeAskedBy({ status, text }: RawAnswer, failure: Failure, call: ModelCall, quirks: ModelQuirks) {
  const otherField = quirks.dialect.capFields.find((field) => field !== quirks.capField);
  if (otherField && text.includes(quirks.capField) && UNKNOWN_FIELD.test(text)) return { capField: otherField };
  if (failure.kind === "output-budget") return { mostOutput: Math.floor(Math.min(call.cap, quirks.mostOutput) / 2) };
  if (quirks.takesSystem && NO_SYSTEM_ROLE.test(text)) return { takesSystem: false };
  const wrongRoute = status === 404 || status === 405 || text.includes(call.dialect.path);
  return wrongRoute && quirks.dialect !== call.dialect ? quirksOn(call.dialect) : undefined;
}

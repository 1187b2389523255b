import type { CompactionSettings } from "../../config/settings.js";
import type { Dialect, Reply } from "../../dialects/dialect.js";
import { chiefDialect } from "../../dialects/index.js";
import { causeOf } from "../../errors.js";
import { type Count, countOne, type EstimatedTokens, type ModelTokens, toModelTokens } from "../../history/tokens.js";
import { calledModel, type Usage } from "../../history/turn-record.js";
import { encode } from "../../json/bytes.js";
import type { JsonObject } from "../../json/values.js";
import { isGuessed, type ModelLimits, type Models } from "../../models/models.js";
import type { ModelQuirks } from "../../models/quirks.js";
import type { Metrics } from "../../telemetry/metrics.js";
import type { UpstreamClient } from "../../upstream/client.js";
import { overflowBehind } from "../../upstream/failure/blank.js";
import type { Target } from "../../upstream/target.js";
import type { CompactionRequest, JobContext } from "../request.js";
import { adjustmentFor, quirksOn } from "./adjustments.js";
import { type After, bodyAfter, likeClient } from "./after-view.js";
import { retryDelay, shareAllowed } from "./rate-limits.js";
import { asksToReason, reasoningOptions } from "./reasoning.js";
import { muses } from "./relevance.js";
import { routingFor } from "./routing.js";
import type { Claimant, Scheduler } from "./scheduler.js";
import { splitThinking } from "./thinking.js";
import { readWhole, type WholeReply } from "./whole-reply.js";

export interface ModelCall extends Claimant {
  target: Target;
  limits: ModelLimits;
  /** The turn that the call is for. */
  request: Pick<CompactionRequest, "target" | "dialect" | "fields">;
  system: string;
  user: string;
  cap: ModelTokens;
  /** Set where `user` follows a view, and not `system`. */
  after?: After;
}

export type CallOutcome =
  /** `text` is empty where the model called a tool. `overthought`: reasoning used up the cap. */
  | { kind: "answer"; text: string; thinking: string; cutOff: boolean; overthought: boolean }
  /** `explained`: the refusal taught the window, the token ratio or the rate limit. */
  | { kind: "overflow"; explained: boolean }
  | { kind: "failed"; cause: string };

type Deps = { client: UpstreamClient; models: Models; scheduler: Scheduler; metrics: Metrics; count: Count };

const MOST_TRIES = 10;
const MOST_PAUSES = 3;
const RATE_LIMITED = { kind: "failed", cause: "rate limit" } as const;

/** Makes one call of Pleat's own to a model: its messages, an output cap, a reasoning effort and the privacy fields. */
export class ModelCaller {
  constructor(
    private readonly deps: Deps,
    private readonly settings: Pick<CompactionSettings, "timeoutMs" | "thinkingLevel">,
  ) {}

  /** What bounds a call's size beside the window. `thinks` counts the steps of room that its reasoning needs. */
  bounds({ target, limits, request }: Pick<ModelCall, "target" | "limits" | "request">) {
    const { largestCall, overthought } = this.#quirks(target, limits);
    return { largestCall, thinks: overthought + Number(asksToReason(this.settings.thinkingLevel, request)) };
  }

  /** Runs the calls of one summary, which then need not compete with its notes. */
  summarising<T>(context: JobContext, work: () => Promise<T>): Promise<T> {
    return this.deps.scheduler.reserve(context, work);
  }

  async ask(call: ModelCall): Promise<CallOutcome> {
    const outcome = await this.#ask(call);
    if (outcome.kind !== "answer" && !call.signal.aborted)
      note(call, { input: 0, output: 0 }, outcome.kind === "failed" ? outcome.cause : outcome.kind);
    return outcome;
  }

  async #ask(call: ModelCall): Promise<CallOutcome> {
    const { target, limits, request, cap, after } = call;
    const estimate =
      (await countOne(this.deps.count, `${call.system}\n${call.user}`)) + 8 + (after?.prefix.tokens ?? 0);
    const routing = routingFor(request, target);
    // A change is remembered only once it has worked.
    const changes = after ? likeClient(request, this.#quirks(target, limits)) : {};
    const triedCaps: unknown[] = [];
    for (let tries = 0; tries < MOST_TRIES; tries++) {
      const quirks = { ...this.#quirks(target, limits), ...changes };
      const reasoning = after ? [] : reasoningOptions(this.settings.thinkingLevel, request, limits.provider, quirks);
      let answer: WholeReply | undefined;
      try {
        answer = await this.#sendWhenAllowed(call, quirks, { ...routing, ...reasoning[0] }, estimate);
      } catch (error) {
        return { kind: "failed", cause: causeOf(error) };
      }
      if (!answer) return RATE_LIMITED;
      const sent = { prompt: estimate * limits.ratio, window: limits.window, unsure: isGuessed(limits), silent: false };
      if (answer.reply && overflowBehind(answer.reply, sent)) return { kind: "overflow", explained: false };
      if (answer.reply) {
        if (!after) this.#learn(call, changes);
        return this.#read(call, quirks, answer.reply, estimate);
      }
      const overflow = await this.#overflowIn(answer, call, estimate);
      if (overflow) return overflow;
      triedCaps.push(quirks.capField);
      const change = adjustmentFor(answer, { request, quirks, cap, reasoning, routing, triedCaps });
      if (!change) return { kind: "failed", cause: `status ${answer.status}` };
      Object.assign(changes, change);
    }
    return { kind: "failed", cause: "refused" };
  }

  #quirks(target: Target, { provider }: ModelLimits): ModelQuirks {
    const dialect = chiefDialect(target.api);
    const capField = dialect.capFields.find((field) => field === provider.outputCapField);
    // biome-ignore format: a list of fields reads better in rows
    return this.deps.models.profile(target).quirks.get() ?? {
      ...quirksOn(dialect, capField), mostOutput: Infinity, takesSystem: true, streams: false,
      refusedReasoning: [], overthought: 0, largestCall: Infinity, busyUntil: 0,
    };
  }

  #learn({ target, limits }: ModelCall, changes: Partial<ModelQuirks>): void {
    if (Object.keys(changes).length === 0) return;
    this.deps.models.profile(target).quirks.set({ ...this.#quirks(target, limits), ...changes });
  }

  /** Sends once the model's `retry-after` is over, or gives `undefined` where that is too long to wait. */
  async #sendWhenAllowed(call: ModelCall, quirks: ModelQuirks, members: JsonObject, estimate: EstimatedTokens) {
    const { scheduler } = this.deps;
    const { target, limits } = call;
    const server = limits.provider.serial ? target.upstream.baseUrl : undefined;
    const busyUntil = () => this.#quirks(target, limits).busyUntil;
    for (let pauses = 0; pauses <= MOST_PAUSES; pauses++) {
      const until = busyUntil();
      if (!(await scheduler.pause(call, until - Date.now()))) break;
      const answer = await scheduler.run(call, server, async (signal) => {
        // Another call may have been refused while this one was in the queue.
        if (busyUntil() > until) return undefined;
        const sent = await this.#send(call, quirks, members, signal);
        const delay = isBusy(sent) && shareOf(sent, call, estimate) === undefined ? retryDelay(sent) : undefined;
        if (delay === undefined) return sent;
        this.#learn(call, { busyUntil: Math.max(busyUntil(), Date.now() + delay) });
        return undefined;
      });
      if (answer) return answer;
    }
    return undefined;
  }

  async #send(call: ModelCall, quirks: ModelQuirks, members: JsonObject, stop: AbortSignal): Promise<WholeReply> {
    const { target, purpose, system, user } = call;
    const { dialect, takesSystem, mostOutput, capField, streams: stream } = quirks;
    const texts = takesSystem ? { system, user } : { system: "", user: `${system}\n\n${user}` };
    const cap = Math.min(call.cap, mostOutput);
    const { model, loading } = target;
    const own = { ...members, ...dialect.ask({ ...texts, model, cap, capField, stream, loading }) };
    const body = call.after ? bodyAfter(call.after, dialect, own, user) : encode(own);
    const timeout = AbortSignal.timeout(this.settings.timeoutMs);
    try {
      const signal = AbortSignal.any([stop, timeout]);
      return await readWhole(await this.deps.client.ask(target, dialect, purpose, body, signal), dialect, stream);
    } catch (error) {
      // Naming `timeout` here also keeps it alive: Node 20 collects one that only `AbortSignal.any` refers to.
      throw timeout.reason ?? error;
    }
  }

  async #read(call: ModelCall, quirks: ModelQuirks, reply: Reply, estimate: EstimatedTokens): Promise<CallOutcome> {
    const { models, metrics, count } = this.deps;
    const { target, limits } = call;
    const { text, thinking, callsTool } = wordsIn(reply, quirks.dialect);
    const input = toModelTokens(estimate, limits.ratio);
    // Pleat's prose may be cheaper than the user's text, and a silent server never corrects too low a ratio.
    const counted = reply.usage.input;
    // A view has been counted with its turn.
    if (!call.after && (!limits.silent || (counted ?? 0) > input)) models.observe(target, limits, estimate, counted);
    const [written = 0, thought = 0] = await count([text, thinking]);
    const output = reply.usage.output ?? written + thought;
    note(call, { ...reply.usage, input: counted ?? input, output });
    metrics.summaryTokens(call.purpose, { input, output });
    const half = Math.min(call.cap, quirks.mostOutput) / 2;
    // Some providers show no reasoning, and only count it.
    const reasoned = thinking !== "" || (reply.usage.output ? reply.usage.output > half : text === "");
    const overthought = reply.cutOff && reasoned && toModelTokens(written, limits.ratio) < half;
    if (overthought && !call.after) this.#learn(call, { overthought: quirks.overthought + 1 });
    return { kind: "answer", text: callsTool ? "" : text, thinking, cutOff: reply.cutOff, overthought };
  }

  /** Learns from a refusal of the call's size, by the window or by a rate limit. */
  async #overflowIn(answer: WholeReply, call: ModelCall, estimate: EstimatedTokens) {
    const { models } = this.deps;
    const [{ target, limits }, { failure }] = [call, answer];
    const share = shareOf(answer, call, estimate);
    if (share !== undefined) {
      const allowed = (estimate + call.cap / limits.ratio) * share;
      this.#learn(call, { largestCall: Math.min(allowed, this.#quirks(target, limits).largestCall) });
      return { kind: "overflow", explained: true } as const;
    }
    if (!(failure?.kind === "overflow" || (failure?.kind === "output-budget" && failure.limit))) return undefined;
    models.learnFrom(target, failure, estimate);
    const now = await models.limits(target);
    return { kind: "overflow", explained: now.window / now.ratio < (limits.window / limits.ratio) * 0.9 } as const;
  }
}

function note({ context, purpose, target }: ModelCall, usage: Usage, failure?: string): void {
  context.calls.push({ at: Date.now(), purpose, usage, failure, ...calledModel(target) });
}

const isBusy = ({ status, failure }: WholeReply) => status === 429 || status >= 500 || failure?.kind === "rate-limit";

function shareOf(answer: WholeReply, { limits, cap }: ModelCall, estimate: EstimatedTokens): number | undefined {
  if (answer.failure?.kind !== "rate-limit") return undefined;
  return shareAllowed(answer, toModelTokens(estimate, limits.ratio) + cap);
}

function wordsIn({ items, cutOff }: Reply, dialect: Dialect) {
  const contents = items.flatMap((item) => dialect.content(item) ?? []);
  const said = contents.map(({ text }) => text).join("");
  // Where the chat template opened the thinking and the cap ended it, no mark shows.
  const marked = cutOff && muses(said) ? { answer: "", thinking: said } : splitThinking(said);
  const thinking = [...items.map((item) => dialect.thinking?.(item) ?? ""), marked.thinking].join("\n").trim();
  return { text: marked.answer, thinking, callsTool: contents.some(({ calls }) => calls.length > 0) };
}

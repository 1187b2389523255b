import type { Scheduler } from "../compaction/summary/scheduler.js";
import type { Features } from "../config/settings.js";
import { tailOf, type View } from "../context/view.js";
import type { Dialect, Reply } from "../dialects/dialect.js";
import type { Prepared } from "../engine/engine.js";
import { within } from "../history/groups.js";
import type { History } from "../history/message.js";
import { mayHold } from "../history/tally.js";
import type { ModelTokens } from "../history/tokens.js";
import { withMembers } from "../json/bytes.js";
import type { JsonObject } from "../json/values.js";
import { isGuessed, type Models, modelSettings } from "../models/models.js";
import { onCompactRoute, providerCompacts } from "../request/provider-compaction.js";
import { renderView } from "../request/render.js";
import type { Turn } from "../request/turn.js";
import type { Metrics } from "../telemetry/metrics.js";
import { type Answer, openAnswer } from "../upstream/answer.js";
import { type UpstreamClient, upstreamError } from "../upstream/client.js";
import { readableCodings } from "../upstream/encoding.js";
import { overflowBehind } from "../upstream/failure/blank.js";
import { single } from "../upstream/headers.js";

/** A request's body as it went upstream, less any compression, and the answer. */
export interface Exchange {
  body: Buffer;
  answer: Answer;
  /** How often the upstream refused the turn before this. */
  retries?: number;
}

/** One sending of a turn. */
export interface Attempt extends Exchange {
  prepared: Prepared;
  /** The request went as it came, whatever was prepared. */
  observed?: boolean;
  /** Tells the scheduler that the upstream is free again, where a failure has not done so. */
  release?(): void;
  /** Corrects the model's token ratio by the prompt size that the upstream reported. Unset where no view was sent. */
  calibrate?(reported: ModelTokens | undefined): void;
}

/** The error allowed for in the prompt's estimate when a cap is fitted. A fold or a new kind of text shifts the ratio. */
const CAP_MARGIN = 0.15;
/** Where a provider is asked to compact on its own side: at this share of the window, and no lower than this. */
const HINT_SHARE = 0.7;
const LOWEST_HINT = 1000;

/** The output cap to send: the client's, unless the upstream has shown that it must fit beside the prompt. */
export function outputCapFor({ request }: Turn, { size, limits, state: { retry } }: Prepared): ModelTokens | undefined {
  const own = request.fields.outputCap?.tokens;
  if (own === undefined) return undefined;
  const asked = Math.min(own, retry?.outputCap ?? limits.acceptedCap ?? own);
  if (!limits.countsOutput && (!retry || retry.onlyImages)) return asked;
  const prompt = size * limits.ratio;
  const left = Math.floor(limits.window - prompt);
  if (asked <= left || left <= 0) return asked;
  return Math.max(1, left - Math.min(Math.ceil(prompt * CAP_MARGIN) + 16, left >> 1));
}

export class TurnSender {
  constructor(
    private readonly deps: { client: UpstreamClient; models: Models; scheduler: Scheduler; metrics: Metrics },
    private readonly features: Features,
  ) {}

  async send(turn: Turn, planned: Prepared): Promise<Attempt> {
    const attempt = await this.attempt(turn, planned, () => this.#postView(turn, planned));
    const { view, shown, limits, size } = attempt.prepared;
    const { release, ...sent } = attempt;
    const { answer, prepared } = sent;
    const failure = answer.reply?.blank && blankFailure(turn, prepared, answer.reply);
    if (failure) {
      release?.();
      return { ...sent, answer: { ...answer, failure } };
    }
    const calibrate = (reported: ModelTokens | undefined) => {
      if (isCountable(view, shown) && !turn.request.fields.searches)
        this.deps.models.observe(turn.target, limits, size, reported);
    };
    return { calibrate, ...attempt };
  }

  /** Runs `post` with background work out of its way, and meanwhile counts what is still uncounted. */
  async attempt({ call, target }: Turn, planned: Prepared, post: () => Promise<Exchange>): Promise<Attempt> {
    if (!planned.state.retry) this.deps.metrics.addedSeconds.observe((performance.now() - call.arrivedAt) / 1000);
    const release = planned.limits.provider.serial ? this.deps.scheduler.occupy(target.upstream.baseUrl) : () => {};
    try {
      const [exchange, prepared = planned] = await Promise.all([post(), planned.recount?.()]);
      if (!exchange.answer.failure) return { prepared, release, ...exchange };
      release();
      return { prepared, ...exchange };
    } catch (error) {
      release();
      throw error;
    }
  }

  /** With no `view` and no `members` to set, the client's own bytes go, compressed or not. */
  async post({ request, target, call, onWait }: Turn, view?: Buffer, members?: JsonObject): Promise<Exchange> {
    const { dialect, fields } = request;
    const changes = { ...(target.model !== fields.model && { model: target.model }), ...members };
    const body = Object.keys(changes).length > 0 ? withMembers(view ?? call.body, changes) : view;
    const headers = { ...target.headers };
    const accepted = single(headers["accept-encoding"]);
    if (accepted) headers["accept-encoding"] = readableCodings(accepted);
    if (body)
      for (const name of ["content-encoding", "content-md5", "content-digest", "idempotency-key"]) delete headers[name];
    try {
      const outgoing = { method: "POST", headers, body: body ?? call.raw, signal: call.signal };
      const response = await this.deps.client.send(target, call.path, outgoing);
      return { body: body ?? call.body, answer: await openAnswer(response, dialect, fields.stream, onWait) };
    } catch (error) {
      throw upstreamError(target.upstream, error);
    }
  }

  /** A refusal that Pleat may have caused, by its hint or by taking thinking out of a tool loop, gets one more try. */
  async #postView(turn: Turn, prepared: Prepared): Promise<Exchange> {
    const { dialect, fields } = turn.request;
    const view = renderView(turn.request, prepared.view, prepared.checkpoint);
    const cap = outputCapFor(turn, prepared);
    const shell = () => Buffer.concat(turn.request.envelope);
    const lowered = fields.outputCap && cap !== undefined && cap !== fields.outputCap.tokens && fields.outputCap.field;
    const changes = lowered ? (dialect.capped?.(shell(), cap) ?? { [lowered]: cap }) : {};
    // The compaction route takes no hint, and the sender of a trigger wants exactly one compaction back.
    const hint = providerCompacts(turn) ? undefined : this.#hintFor(turn, prepared.budget.window);
    const first = await this.post(turn, view, { ...changes, ...hint });
    const { answer } = first;
    const again = async (members: JsonObject) => {
      answer.cancel();
      return { retries: 1, ...(await this.post(turn, view, members)) };
    };
    const unthinking =
      answer.failure && prepared.view.thinkingFrom > 0 && dialect.withoutThinking?.(shell(), answer.text);
    if (unthinking) return again({ ...changes, ...unthinking });
    if (!hint || !mayBlameHint(dialect, answer)) return first;
    const plain = await again(changes);
    const { failure } = plain.answer;
    const { refusedHints } = this.deps.models.profile(turn.target);
    if (!failure || failure.kind === "overflow") refusedHints.set([...new Set(refusedHints.get()).add(dialect)]);
    return plain;
  }

  /** Asks a provider to compact on its side too, where the settings say so and it has not refused. */
  #hintFor({ request: { dialect, fields }, target }: Turn, window: ModelTokens): JsonObject | undefined {
    const { serverCompaction } = modelSettings(target);
    const wanted = dialect.hint?.onlyForGateways ? this.features.chatServerCompaction : serverCompaction;
    if (!wanted || fields.hinted || this.deps.models.profile(target).refusedHints.get()?.includes(dialect))
      return undefined;
    return dialect.hint?.members(
      Math.max(LOWEST_HINT, serverCompaction?.threshold ?? Math.floor(window * HINT_SHARE)),
      fields,
    );
  }
}

/** Whether all that the view holds is text, so that the upstream's count of it can be set against Pleat's. */
function isCountable(view: View, shown: History): boolean {
  if (view.carried?.attachments.length) return false;
  const allKept = view.tail.every(({ kind }) => kind === "kept");
  if (allKept && !mayHold(shown, "media") && !mayHold(shown, "opaque")) return true;
  const sent = [...within(shown, view.pinned), ...tailOf(view, shown)];
  return sent.every(({ media, opaque }) => media.length === 0 && !opaque);
}

function blankFailure({ request, call }: Turn, { size, limits }: Prepared, reply: Reply) {
  if (onCompactRoute(call)) return undefined;
  // A request for at most one token, such as one that warms a cache, may well get none.
  if (reply.blank === "length" && (request.fields.outputCap?.tokens ?? Infinity) <= 1) return undefined;
  const { window, ratio, silent } = limits;
  return overflowBehind(reply, { prompt: size * ratio, window, silent, unsure: isGuessed(limits) });
}

/** Many servers do not say which field they dislike. */
function mayBlameHint(dialect: Dialect, { status, failure, text }: Answer): boolean {
  if (!failure) return false;
  const blamed = dialect.hint?.blame(text);
  // Inside a 200 there is no status to tell a refusal from a passing fault.
  const refused = status === 200 ? blamed !== "server" : status === 400 || status === 422;
  return blamed === "hint" || (refused && failure.kind === "other");
}

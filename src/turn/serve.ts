import type { Reply } from "../dialects/dialect.js";
import { ApiError } from "../errors.js";
import { JsonError } from "../json/bytes.js";
import type { ParsedRequest } from "../request/request.js";
import type { Answer } from "../upstream/answer.js";
import { answerCommand, compactNow } from "./commands.js";
import { identify } from "./identify.js";
import { passThrough } from "./passthrough.js";
import { recordTurn } from "./record.js";
import { cannotFit, isSmaller, retryAfter, type Try } from "./recover.js";
import { relay } from "./relay.js";
import { noticeFor, reportHeaders, reportOf } from "./report.js";
import { outputCapFor, send } from "./send.js";
import { withStoredHistory } from "./stored-history.js";
import type { ClientCall, ResponseWriter, RetryState, Services, Turn } from "./turn.js";

interface Result extends Try {
  answer: Answer;
  retry: RetryState | undefined;
  /** Tells the scheduler that the upstream is free again. */
  leave(): void;
}

/** The way of a request. */
export async function serve(services: Services, call: ClientCall, writer: ResponseWriter): Promise<void> {
  const request = call.compaction === "off" && !call.stored ? undefined : await read(services, call);
  if (!request)
    return passThrough(
      services,
      { ...call, method: "POST", path: call.dialect.path, headers: { "x-pleat-action": "none" } },
      writer,
    );

  const turn = await identify(services, call, request, () => expectWait(turn, writer));
  if (request.command) return answerCommand(turn, request.command, writer);
  if (call.compaction === "force" && !services.settings.features.observeOnly)
    await compactNow(turn, { keep: "turn", focus: undefined });

  const result = await sendUntilItFits(turn);
  await deliver(turn, result, writer).finally(result.leave);
}

/** The same, for a request that holds only its new messages. */
export async function serveStored(services: Services, call: ClientCall, writer: ResponseWriter): Promise<void> {
  const sent = await read(services, call);
  if (!sent)
    throw new ApiError(
      400,
      "invalid_request",
      `x-pleat-history: stored needs a list of new messages in "${call.dialect.listKey}".`,
    );
  const whole = await withStoredHistory(services, call, sent);
  await serve(services, whole.call, writer).finally(whole.release);
}

async function read(
  { reader }: Services,
  { caller, dialect, body, seed }: ClientCall,
): Promise<ParsedRequest | undefined> {
  try {
    return await reader.read(caller.tenant, dialect, body, seed);
  } catch (error) {
    if (error instanceof JsonError)
      throw new ApiError(400, "invalid_json", `The request body is not JSON that Pleat accepts: ${error.message}.`);
    throw error;
  }
}

function expectWait({ request, conversation }: Turn, writer: ResponseWriter): void {
  if (request.fields.stream)
    writer.expectWait(
      () => ({ "x-conversation-id": conversation.id }),
      (error) => request.dialect.errorFrame(error.body().error),
    );
}

/** Plans, renders and sends, and does so again with less for as long as the upstream refuses the size. */
async function sendUntilItFits(turn: Turn): Promise<Result> {
  const { engine, metrics, scheduler, settings } = turn.services;
  let last: Result | undefined;
  for (let retry: RetryState | undefined; ; ) {
    const prepared = await engine.prepare(turn, retry);
    const next = { prepared, outputCap: outputCapFor(turn, prepared, retry) };
    if (last && retry && !isSmaller(next, last, retry)) return giveUp(turn, last);
    if (
      prepared.limits.silent &&
      prepared.size * prepared.limits.ratio > prepared.limits.window &&
      !settings.features.observeOnly
    ) {
      throw cannotFit(turn, prepared, false);
    }

    if (last?.answer.form === "stream") last.answer.cancel();
    if (!last) metrics.addedLatency(performance.now() - turn.call.arrivedAt);
    const leave = prepared.limits.provider.serial ? scheduler.occupy(turn.target.upstream.baseUrl) : () => {};
    const [answer, exact = prepared] = await Promise.all([
      send(turn, prepared, next.outputCap),
      prepared.exact?.(),
    ]).catch((error: unknown) => {
      leave();
      throw error;
    });
    last = { ...next, prepared: exact, answer, retry, leave };
    if (!answer.failure) return last;

    leave();
    last.leave = () => {};
    retry = await retryAfter(turn, last, answer.failure, retry);
    if (!retry) return giveUp(turn, last);
    turn.call.log.info(
      { conversation: turn.conversation.key },
      `context overflow detected (attempt ${retry.refusals}/3)`,
    );
  }
}

/** An overflow that stays becomes Pleat's own error. Any other is the client's to see as it came. */
async function giveUp(turn: Turn, last: Result): Promise<Result> {
  if (last.answer.failure?.kind !== "overflow" || turn.services.settings.features.observeOnly) return last;
  if (last.answer.form === "stream") last.answer.cancel();
  turn.services.metrics.overflow("failed");
  throw cannotFit(turn, { ...last.prepared, limits: await turn.services.models.limits(turn.target) }, true);
}

function deliver(turn: Turn, { prepared, answer, retry }: Result, writer: ResponseWriter): Promise<void> {
  const { services, target, call } = turn;
  const reportNow = () => reportOf(turn, prepared, answer.failure ? undefined : retry);
  const report = reportNow();
  const { action, received, sent, window } = report;
  services.metrics.turn(action, { received, sent });
  if (retry && !answer.failure) services.metrics.overflow("recovered");
  if (retry?.guessing && !answer.failure) services.models.guess(target, window);

  const settle = async (reply: Reply | undefined) => {
    const countable =
      prepared.view.tail.every(({ media, opaque }) => media.length === 0 && !opaque) &&
      prepared.view.pinned.length === 0;
    if (countable && !services.settings.features.observeOnly)
      services.models.observe(target, prepared.limits, prepared.size, reply?.usage.input);
    // A stored history would otherwise hold a question that the client is about to send again.
    if (!reply && call.stored) return;
    const said = await recordTurn(turn, prepared, report, reply?.items ?? []);
    if (reply) await services.engine.afterTurn?.(turn, said);
  };
  return relay(answer, writer, {
    dialect: call.dialect,
    headers: () => reportHeaders(turn, turn.storeFailed ? reportNow() : report),
    notice: noticeFor(turn, prepared, report),
    settle,
  });
}

import { withMembers } from "../json/bytes.js";
import { encodeView } from "../request/request.js";
import { type Answer, openAnswer } from "../upstream/answer.js";
import { upstreamError } from "../upstream/client.js";
import { readableCodings } from "../upstream/encoding.js";
import { single } from "../upstream/headers.js";
import type { Prepared, RetryState, Turn } from "./turn.js";

/** Room left for the error in an estimate when an output cap is fitted to the window. */
const CAP_MARGIN = 0.03;

/** The output cap to send: the client's, unless the upstream has shown that it must fit beside the prompt. */
export function outputCapFor(
  { request }: Turn,
  { size, limits }: Prepared,
  retry: RetryState | undefined,
): number | undefined {
  const asked = retry?.outputCap ?? request.fields.outputCap?.tokens;
  if (asked === undefined || !(limits.countsOutput || retry)) return asked;
  const prompt = size * limits.ratio;
  const left = Math.floor(limits.window - prompt);
  return asked <= left || left <= 0
    ? asked
    : Math.max(1, left - Math.min(Math.ceil(prompt * CAP_MARGIN) + 16, left >> 1));
}

/** Sends a view. A hint of Pleat's that is refused is taken back, once. */
export async function send(turn: Turn, prepared: Prepared, outputCap: number | undefined): Promise<Answer> {
  const { services, request, target, call } = turn;
  const { fields } = request;
  const observing = services.settings.features.observeOnly;
  const changes = {
    ...(target.model !== fields.model && { model: target.model }),
    ...(!observing &&
      fields.outputCap &&
      outputCap !== fields.outputCap.tokens && { [fields.outputCap.field]: outputCap }),
  };
  const view = observing ? undefined : encodeView(request, prepared.view);
  const post = (members: object) =>
    exchange(turn, Object.keys(members).length > 0 ? withMembers(view ?? call.body, { ...members }) : view);

  const hint = observing ? undefined : services.hints.for(turn, prepared.budget.window);
  const answer = await post({ ...changes, ...hint });
  if (!hint || !services.hints.suspected(answer)) return answer;
  if (answer.form === "stream") answer.cancel();
  const plain = await post(changes);
  if (!plain.failure || plain.failure.kind === "overflow") services.hints.refuse(turn);
  return plain;
}

/** Without a `body`, the client's own bytes go, compressed or not. */
async function exchange({ services, request, target, call, waiting }: Turn, body: Buffer | undefined): Promise<Answer> {
  const { dialect, fields } = request;
  const headers = { ...target.headers };
  const accepted = single(headers["accept-encoding"]);
  if (accepted) headers["accept-encoding"] = readableCodings(accepted);
  if (body)
    for (const name of ["content-encoding", "content-md5", "content-digest", "idempotency-key"]) delete headers[name];
  try {
    const response = await services.client.send(target, dialect.path, {
      method: "POST",
      headers,
      body: body ?? call.raw,
      signal: call.signal,
    });
    return await openAnswer(response, dialect, fields.stream, waiting);
  } catch (error) {
    throw upstreamError(target.upstream, error);
  }
}

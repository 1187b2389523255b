import { StringDecoder } from "node:string_decoder";
import { ApiError } from "../errors.js";
import { asObject, parseJson } from "../json/values.js";
import type { Answer, StreamAnswer } from "../upstream/answer.js";
import { type RelayOptions, type ResponseWriter, relay } from "./relay.js";

const UNREADABLE = "The upstream answered with no reply that Pleat can read, so this turn was not stored.";

/** Relays a turn of stored history. Its client sees the reply finish only once `settle` has stored it. */
export async function relayStored(answer: Answer, writer: ResponseWriter, options: RelayOptions): Promise<void> {
  if (answer.failure || answer.status >= 300) return relay(answer, writer, options);
  if (answer.form === "stream") return relayFrames(answer, writer, options).finally(answer.cancel);
  const { reply } = answer;
  // A response that runs in the background has neither said anything nor ended.
  if (!reply || (reply.items.length === 0 && !reply.blank && !reply.cutOff))
    throw new ApiError(502, "unreadable_reply", UNREADABLE);
  return relay(answer, writer, options);
}

/** Goes by whole frames, so that an error can take the place of those from the finishing one on. */
async function relayFrames(answer: StreamAnswer, writer: ResponseWriter, options: RelayOptions): Promise<void> {
  const { dialect } = options;
  const stream = new HeldStream(options);
  const { reader } = stream;
  let begun = false;
  const begin = (own = options.headers) => {
    if (!begun) writer.head(answer.status, { ...answer.headers, ...own });
    begun = true;
  };
  /** Says whether the upstream's stream was whole as far as it was read. */
  async function relayUntil(enough: () => boolean): Promise<boolean> {
    while (!enough()) {
      // A reply that came all at once keeps its status open.
      if (begun || !reader.finished()) {
        begin();
        await writer.write(stream.take());
      }
      const next = await answer.rest.next().catch(() => undefined);
      if (!next) return false;
      // Some servers leave out the last frame's blank line.
      stream.feed(next.done ? Buffer.from("\n\n") : next.value);
      if (next.done) break;
    }
    return true;
  }

  stream.feed(Buffer.concat(answer.held));
  if (!(await relayUntil(() => reader.closed())) || !reader.finished()) {
    begin();
    return writer.break();
  }
  try {
    begin(await options.settle(stream.failed ? undefined : reader.reply()));
  } catch (error) {
    if (!begun || !(error instanceof ApiError)) throw error;
    return writer.end(stream.take() + dialect.errorFrame(dialect.errorBody(error)));
  }
  stream.release();
  // The turn is stored, so a break from here on must not look like a failure.
  await relayUntil(() => false);
  writer.end(stream.take());
}

/** Cuts a stream into frames, and holds them back from the one that finishes the reply. */
class HeldStream {
  readonly reader;
  /** The upstream has sent an error. */
  failed = false;
  #ready = "";
  #held: string | undefined = "";
  readonly #decoder = new StringDecoder();
  readonly #parser;

  constructor({ dialect, notice }: RelayOptions) {
    const { framing } = dialect;
    const writeNotice = notice ? dialect.noticeWriter(notice) : undefined;
    this.reader = dialect.stream();
    this.#parser = framing.parser(
      ({ event, data }) => {
        if (this.reader.read(data, event) === "error") this.failed = true;
        const parsed = writeNotice && asObject(parseJson(data));
        const frame = framing.frame({ event, data: parsed && writeNotice(parsed) ? JSON.stringify(parsed) : data });
        if (this.#held !== undefined && this.reader.finished()) this.#held += frame;
        else this.#ready += frame;
      },
      (comment) => {
        this.#ready += framing.comment(comment);
      },
    );
  }

  feed(chunk: Buffer): void {
    this.#parser.feed(this.#decoder.write(chunk));
  }

  /** What may go to the client. */
  take(): string {
    const ready = this.#ready;
    this.#ready = "";
    return ready;
  }

  release(): void {
    this.#ready += this.#held;
    this.#held = undefined;
  }
}

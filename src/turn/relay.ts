import { StringDecoder } from "node:string_decoder";
import type { Dialect, Frame, Framing, Reply } from "../dialects/dialect.js";
import { asObject, type JsonObject, parseJson } from "../json/values.js";
import type { Answer, StreamAnswer, WholeAnswer } from "../upstream/answer.js";
import type { HeaderMap } from "../upstream/headers.js";

/** The client's end of a request. */
export interface ResponseWriter {
  /** If a stream's wait lasts, sends these headers early and keeps the connection alive. */
  expectWait(dialect: Dialect, headers: HeaderMap): void;
  /** Whether that has happened, which fixes the status at 200. */
  readonly early: boolean;
  head(status: number, headers: HeaderMap): void;
  /** Gives a promise only where the client is behind. */
  write(chunk: Buffer | string): Promise<void> | undefined;
  end(chunk?: Buffer | string): void;
  /** Ends the connection so that the client sees the response as broken. */
  break(): void;
}

export interface RelayOptions {
  dialect: Dialect;
  notice: string;
  /** Pleat's own. */
  headers: HeaderMap;
  /** Called once before the response ends, with no reply where the stream broke. Gives the headers as they now stand. */
  settle(reply: Reply | undefined): Promise<HeaderMap>;
}

export function relay(answer: Answer, writer: ResponseWriter, options: RelayOptions): Promise<void> {
  return answer.form === "whole" ? relayWhole(answer, writer, options) : relayStream(answer, writer, options);
}

async function relayWhole(answer: WholeAnswer, writer: ResponseWriter, options: RelayOptions): Promise<void> {
  const { status, headers, bytes, text, reply } = answer;
  const { dialect, notice } = options;
  const own = reply ? await options.settle(reply) : options.headers;
  if (writer.early) {
    // The status can no longer be told, so the error goes as a frame.
    const [body] = [parseJson(text)].flat();
    return writer.end(dialect.errorFrame(asObject(body), `The upstream answered ${status}: ${text.slice(0, 2000)}`));
  }
  const body = reply && notice ? asObject(parseJson(text)) : undefined;
  const noted = body && dialect.noticeWriter(notice)(body) ? Buffer.from(JSON.stringify(body)) : undefined;
  const stale = noted && { "content-encoding": undefined, etag: undefined };
  writer.head(status, { ...headers, ...stale, "content-length": String((noted ?? bytes).length), ...own });
  writer.end(noted ?? bytes);
}

/** A chunk goes out before it is read, but for the last: the turn must be stored before the client sees its end. */
async function relayStream(answer: StreamAnswer, writer: ResponseWriter, options: RelayOptions): Promise<void> {
  const { status, headers, held, rest, tap, failure } = answer;
  const { dialect, notice } = options;
  const edit = notice ? frameEditor(dialect.framing, dialect.noticeWriter(notice)) : (chunk: Buffer) => chunk;
  let settled = failure && Promise.resolve(options.headers);
  const settle = (reply: Reply | undefined) => (settled ??= options.settle(reply?.items.length ? reply : undefined));

  writer.head(status, { ...headers, ...(tap.reader.closed() ? await settle(tap.reader.reply()) : options.headers) });
  try {
    await writer.write(edit(Buffer.concat(held)));
    // The last frame may span chunks, and only its first has the mark.
    let closing = false;
    for (let next = await rest.next(); !next.done; next = await rest.next()) {
      const chunk = next.value;
      closing ||= dialect.closingMarks.some((mark) => chunk.includes(mark));
      const behind = closing ? undefined : writer.write(edit(chunk));
      tap.feed(chunk);
      if (tap.reader.closed()) await settle(tap.reader.reply());
      await (closing ? writer.write(edit(chunk)) : behind);
    }
    tap.end();
    // Some servers do not end their last frame, and the editor still holds it.
    if (notice) await writer.write(edit(Buffer.from("\n\n")));
  } catch {
    await settle(undefined);
    return writer.break();
  }
  await settle(tap.reader.finished() ? tap.reader.reply() : undefined);
  // Clients take a stream that just stops for a whole reply.
  if (tap.reader.finished() || tap.frames === 0) writer.end();
  else writer.break();
}

/** Rewrites a stream frame by frame. Only a turn with a notice pays for this. */
function frameEditor(framing: Framing, write: (data: JsonObject) => boolean): (chunk: Buffer) => string {
  let out = "";
  const decoder = new StringDecoder();
  const onFrame = ({ event, data }: Frame) => {
    const parsed = asObject(parseJson(data));
    out += framing.frame({ event, data: write(parsed) ? JSON.stringify(parsed) : data });
  };
  const parser = framing.parser(onFrame, (comment) => {
    out += framing.comment(comment);
  });
  return (chunk) => {
    out = "";
    parser.feed(decoder.write(chunk));
    return out;
  };
}

import { StringDecoder } from "node:string_decoder";
import { createParser } from "eventsource-parser";
import type { Dialect, Reply } from "../dialects/dialect.js";
import { asObject, isObject, parseJson } from "../json/values.js";
import type { Answer, StreamAnswer, WholeAnswer } from "../upstream/answer.js";
import type { Headers } from "../upstream/headers.js";
import type { Outlet } from "./turn.js";

export interface Delivery {
  dialect: Dialect;
  /** Pleat's own. Asked for as late as can be. */
  headers(): Headers;
  notice: string;
  /** Called once before the response ends. There is no reply where the stream broke. */
  settle(reply: Reply | undefined): Promise<void>;
}

export function relay(answer: Answer, outlet: Outlet, delivery: Delivery): Promise<void> {
  return answer.form === "whole" ? relayWhole(answer, outlet, delivery) : relayStream(answer, outlet, delivery);
}

async function relayWhole(
  { status, headers, bytes, text, reply }: WholeAnswer,
  outlet: Outlet,
  delivery: Delivery,
): Promise<void> {
  const { dialect, notice } = delivery;
  if (reply) await delivery.settle(reply);
  if (outlet.early) {
    // The status can no longer be told, so the error goes as a frame.
    const [body] = [parseJson(text)].flat();
    const error = asObject(body).error;
    return outlet.end(
      dialect.errorFrame(
        isObject(error)
          ? error
          : { message: `The upstream answered ${status}: ${text.slice(0, 2000)}`, type: "upstream_error" },
      ),
    );
  }
  const body = reply && notice ? asObject(parseJson(text)) : undefined;
  const noted = body && dialect.noticeWriter(notice)(body) ? Buffer.from(JSON.stringify(body)) : undefined;
  const own = noted && { "content-encoding": undefined, etag: undefined };
  outlet.head(status, { ...headers, ...own, "content-length": String((noted ?? bytes).length), ...delivery.headers() });
  outlet.end(noted ?? bytes);
}

/** A chunk goes out before it is read, but for the last: the turn must be stored before the client sees its end. */
async function relayStream(
  { status, headers, held, rest, tap, failure }: StreamAnswer,
  outlet: Outlet,
  delivery: Delivery,
): Promise<void> {
  const { dialect, notice } = delivery;
  const edit = notice ? frameEditor(dialect.noticeWriter(notice)) : (chunk: Buffer) => chunk;
  let settled = failure !== undefined;
  const settle = async (reply: Reply | undefined) => {
    if (settled) return;
    settled = true;
    await delivery.settle(reply?.items.length ? reply : undefined);
  };

  if (tap.reader.closed()) await settle(tap.reader.reply());
  outlet.head(status, { ...headers, ...delivery.headers() });
  try {
    await outlet.write(edit(Buffer.concat(held)));
    // The last frame may span chunks, and only its first has the mark.
    let closing = false;
    for (let next = await rest.next(); !next.done; next = await rest.next()) {
      const chunk = next.value;
      closing ||= dialect.closingMarks.some((mark) => chunk.includes(mark));
      const behind = closing ? undefined : outlet.write(edit(chunk));
      tap.feed(chunk);
      if (tap.reader.closed()) await settle(tap.reader.reply());
      await (closing ? outlet.write(edit(chunk)) : behind);
    }
    tap.end();
  } catch {
    await settle(undefined);
    return outlet.break();
  }
  await settle(tap.reader.finished() ? tap.reader.reply() : undefined);
  // Clients take a stream that just stops for a whole reply.
  if (tap.reader.finished() || tap.frames === 0) outlet.end();
  else outlet.break();
}

/** Rewrites a stream frame by frame. Only a turn with a notice pays for this. */
function frameEditor(write: (data: Record<string, unknown>) => boolean): (chunk: Buffer) => string {
  let out = "";
  const decoder = new StringDecoder();
  const parser = createParser({
    onComment: (comment) => {
      out += `: ${comment}\n\n`;
    },
    onEvent: ({ event, data }) => {
      const frame = asObject(parseJson(data));
      const lines = (write(frame) ? JSON.stringify(frame) : data).split("\n").map((line) => `data: ${line}\n`);
      out += `${event ? `event: ${event}\n` : ""}${lines.join("")}\n`;
    },
  });
  return (chunk) => {
    out = "";
    parser.feed(decoder.write(chunk));
    return out;
  };
}

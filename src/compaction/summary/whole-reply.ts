import type { Dialect, Reply } from "../../dialects/dialect.js";
import { openAnswer } from "../../upstream/answer.js";
import type { UpstreamResponse } from "../../upstream/client.js";
import { LARGEST_REPLY } from "../../upstream/encoding.js";
import type { Failure } from "../../upstream/failure/classify.js";
import type { HeaderMap } from "../../upstream/headers.js";

/** A model's reply, or else the `text` of what came in its place. */
export interface WholeReply {
  status: number;
  headers: HeaderMap;
  reply: Reply | undefined;
  failure: Failure | undefined;
  text: string;
}

/** Reads a response to its end, streamed or not. A stream that breaks off or ends in an error holds no reply. */
export async function readWhole(response: UpstreamResponse, dialect: Dialect, streams: boolean): Promise<WholeReply> {
  const answer = await openAnswer(response, dialect, streams, () => {});
  if (answer.form === "whole") return answer;
  const { tap, rest } = answer;
  try {
    for (let size = 0; !answer.failure && !tap.reader.closed() && size < LARGEST_REPLY; ) {
      const { done, value } = await rest.next();
      if (done) break;
      size += value.length;
      tap.feed(value);
    }
    tap.end();
  } finally {
    answer.cancel();
  }
  const reply = tap.reader.finished() ? tap.reader.reply() : undefined;
  return { ...answer, reply: reply?.items.length || reply?.cutOff ? reply : undefined };
}

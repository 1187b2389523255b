import { pipeline, type Readable } from "node:stream";
import { StringDecoder } from "node:string_decoder";
import type { Dialect, Reply, StreamReader } from "../dialects/dialect.js";
import { parseJson } from "../json/values.js";
import type { UpstreamResponse } from "./client.js";
import { codingOf, decodedText, LARGEST_REPLY, readAll } from "./encoding.js";
import { classify, type Failure } from "./failure/classify.js";
import { type HeaderMap, responseHeaders, single } from "./headers.js";

interface Head {
  status: number;
  headers: HeaderMap;
  /** Set where the upstream refused the request, however it said so. */
  failure: Failure | undefined;
  /** The body, or the data of a stream's first frame that was no preamble. */
  text: string;
  /** The reply, where all of it has come. For a stream, that is one which ended with nothing said. */
  reply: Reply | undefined;
  cancel(): void;
}

export interface WholeAnswer extends Head {
  form: "whole";
  bytes: Buffer;
}

export interface StreamAnswer extends Head {
  form: "stream";
  /** What came up to the first content, already fed to the tap, and the rest. */
  held: Buffer[];
  rest: AsyncIterator<Buffer>;
  tap: Tap;
}

/** An upstream's response, read just far enough to tell a refusal from a reply. */
export type Answer = WholeAnswer | StreamAnswer;

const MOST_HELD_BYTES = 1024 * 1024;

/** Follows a stream that is being relayed. */
class Tap {
  /** The first frame that was not a preamble. */
  opening: { kind: "content" | "error"; data: string } | undefined;
  frames = 0;
  readonly #decoder = new StringDecoder();
  readonly #parser: { feed(text: string): void };
  readonly reader: StreamReader;

  constructor(dialect: Dialect) {
    this.reader = dialect.stream();
    this.#parser = dialect.framing.parser(({ data, event }) => {
      this.frames++;
      const kind = this.reader.read(data, event);
      if (kind !== "preamble") this.opening ??= { kind, data };
    });
  }

  feed(chunk: Buffer): void {
    this.#parser.feed(this.#decoder.write(chunk));
  }

  /** Some servers leave out the last frame's blank line. */
  end(): void {
    this.#parser.feed("\n\n");
  }
}

/** `holding` is called when a stream's headers have come and Pleat keeps them back. */
export async function openAnswer(
  response: UpstreamResponse,
  dialect: Dialect,
  streams: boolean,
  holding: () => void,
): Promise<Answer> {
  const { statusCode: status, body } = response;
  const headers = responseHeaders(response.headers);
  const type = single(headers["content-type"]) ?? "";
  const coding = codingOf(headers);
  const { contentType, passesForJson } = dialect.framing;
  const isStream = type.includes(contentType) || (streams && !(passesForJson ? /html/ : /json|html/).test(type));
  if (status >= 300 || !isStream || !coding) {
    const bytes = await readAll(
      body,
      (size) => size > LARGEST_REPLY && body.destroy(new RangeError("reply too large")),
    );
    const text = await decodedText(bytes, headers);
    const reply = status < 300 ? dialect.reply(parseJson(text), text) : undefined;
    // A 200 with no reply in it may be an error, but one with a model's words in it never is.
    const suspect = status >= 400 || (!reply && !text.includes('"assistant"'));
    const failure = suspect ? classify(status, text) : undefined;
    return { form: "whole", status, headers, bytes, text, reply, failure, cancel: () => {} };
  }

  holding();
  const source: Readable = coding === "identity" ? body : pipeline(body, coding.stream(), () => {});
  delete headers["content-encoding"];
  delete headers["content-length"];
  const rest: AsyncIterator<Buffer> = source[Symbol.asyncIterator]();
  const tap = new Tap(dialect);
  const held: Buffer[] = [];
  for (let size = 0; !tap.opening && !tap.reader.closed() && size < MOST_HELD_BYTES; ) {
    const { done, value } = await rest.next();
    if (done) {
      tap.end();
      break;
    }
    held.push(value);
    size += value.length;
    tap.feed(value);
  }
  const refusal = tap.opening
    ? tap.opening.kind === "error" && tap.opening.data
    : tap.frames === 0 && Buffer.concat(held).toString();
  const failure = refusal ? classify(status, refusal) : undefined;
  const cancel = () => void rest.return?.().catch(() => {});
  const reply = !tap.opening && tap.reader.finished() ? tap.reader.reply() : undefined;
  return { form: "stream", status, headers, held, rest, tap, failure, reply, text: tap.opening?.data ?? "", cancel };
}

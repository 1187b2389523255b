import type { Caches, OwnedCache } from "../caches.js";
import { drawsOn, isWhole } from "../context/view.js";
import { SENT_BODIES } from "../heap.js";
import { joinBytes, members, skipValue } from "../json/bytes.js";
import type { ParsedRequest } from "../request/request.js";
import { withoutSecrets } from "../request/secrets.js";
import type { Turn } from "../request/turn.js";
import type { Recorded, Sent } from "../store/records/records.js";
import type { Attempt } from "./send.js";

/** The messages that a turn adds are seldom more. */
const MOST_RECENT = 24;

type Last = Recorded & { length: number };

/** Describes requests for their records, each against its conversation's last one, which then need not be read back. */
export class SentRequests {
  readonly #last: OwnedCache<Last>;

  constructor(caches: Caches) {
    this.#last = caches.create({
      maxSize: SENT_BODIES,
      sizeCalculation: ({ body, view }) => body.buffer.byteLength + view.length + 500,
    });
  }

  describe({ conversation, request }: Turn, { prepared, body, observed }: Attempt): Sent {
    const { history } = request;
    const view = observed || isWhole(prepared.view, prepared.history) ? undefined : prepared.view;
    const base = this.#last.get(conversation.key);
    const known = Math.min(base?.length ?? history.length, conversation.lastRequest.length, history.length - 1);
    const from = Math.max(0, Math.min(known, history.length - 2), history.length - MOST_RECENT);
    return {
      view: Buffer.from(view ? JSON.stringify(view) : ""),
      body: storable(request, body),
      base,
      recent: history.slice(from).map((_, offset) => from + offset),
      drawsOn: (at) => at < history.length && (!view || drawsOn(view, at)),
      checkpoint: view?.checkpoint,
      preambles: () => preamblesOf(request),
    };
  }

  remember({ conversation, request }: Turn, recorded: Recorded): void {
    this.#last.set(conversation.key, { length: request.history.length, ...recorded }, conversation);
  }
}

const storable = ({ hasSecrets, dialect }: ParsedRequest, body: Buffer) =>
  hasSecrets ? withoutSecrets(body, dialect.listKey) : body;

function preamblesOf(request: ParsedRequest): Buffer[] {
  const { envelope, systemMessages } = request;
  const shell = storable(request, Buffer.concat(envelope));
  const values = [...members(shell)].map(({ valueAt }) => shell.subarray(valueAt, skipValue(shell, valueAt)));
  return [joinBytes("", systemMessages, ""), ...values];
}

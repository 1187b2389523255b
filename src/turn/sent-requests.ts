import type { Caches, OwnedCache } from "../caches.js";
import { isWhole, placesIn } from "../context/view.js";
import { SENT_BODIES } from "../heap.js";
import type { Conversation } from "../history/conversation.js";
import { joinBytes, members, skipValue } from "../json/bytes.js";
import type { ParsedRequest } from "../request/request.js";
import { withoutSecrets } from "../request/secrets.js";
import type { Turn } from "../request/turn.js";
import type { Recorded, Sent } from "../store/records/records.js";
import type { Attempt } from "./send.js";

/** The messages that a turn adds are seldom more. */
const MOST_RECENT = 24;

type Last = Recorded & { length: number; seenAt: number };

/** A stale entry must not outlive an erasure, even for the second that it takes to hear of one. */
const keyOf = ({ key, epoch, createdAt }: Conversation) => `${key} ${epoch} ${createdAt}`;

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
    const cached = this.#last.get(keyOf(conversation));
    // A store that has gone back in time, as after a failover, may have lost that turn.
    const base = cached && cached.seenAt <= conversation.updatedAt ? cached : undefined;
    const known = Math.min(base?.length ?? history.length, conversation.lastRequest.length, history.length - 1);
    const from = Math.max(0, Math.min(known, history.length - 2), history.length - MOST_RECENT);
    return {
      view: Buffer.from(view ? JSON.stringify(view) : ""),
      body: withoutSecrets(body, request.secrets),
      base,
      recent: history.slice(from).map((_, offset) => from + offset),
      drawnOn: () => (view ? placesIn(view) : [...history.keys()]),
      checkpoint: view?.checkpoint,
      preambles: () => preamblesOf(request),
    };
  }

  /** `seenAt` is no later than the write. */
  remember({ conversation, request }: Turn, recorded: Recorded, seenAt: number): void {
    this.#last.set(keyOf(conversation), { length: request.history.length, seenAt, ...recorded }, conversation);
  }
}

function preamblesOf({ envelope, systemMessages, secrets }: ParsedRequest): Buffer[] {
  const shell = withoutSecrets(Buffer.concat(envelope), secrets);
  const values = [...members(shell)].map(({ valueAt }) => shell.subarray(valueAt, skipValue(shell, valueAt)));
  return [joinBytes("", systemMessages, ""), ...values];
}

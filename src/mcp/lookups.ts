import type { Archive } from "../archive/archive.js";
import type { Caches } from "../caches.js";
import type { Settings } from "../config/settings.js";
import { LOOKUP_TOOLS } from "../context/lookup.js";
import { InputError } from "../errors.js";
import type { Conversation, Prefix } from "../history/conversation.js";
import { FrameReader } from "../history/frames.js";
import { hasPrefix } from "../history/identity.js";
import type { History } from "../history/message.js";
import type { Retriever } from "../recall/retriever.js";
import { Claim } from "../request/memory.js";
import { StoredHistories } from "./histories.js";
import { type Place, pageBytes, pageOf, passagesPage } from "./pages.js";

const MOST_PASSAGES = 12;

type Branch = { conversation: Conversation; end: Prefix };

const tipOf = ({ slide, head }: Conversation): Prefix => slide?.tip ?? head;

/** Who looks something up. */
export interface Reader {
  /** Unset for an operator who has named none. A hash then opens its messages in any tenant, and an id opens nothing. */
  tenant: string | undefined;
  /** What to check where a conversation is not found. */
  advice: string;
}

/** Searches and reads stored conversations for a model. What it cannot do is an `InputError` or an `ApiError`. */
export class Lookups {
  readonly #histories: StoredHistories;
  readonly #embeds: boolean;

  constructor(
    private readonly archive: Archive,
    private readonly retriever: Retriever,
    caches: Caches,
    settings: Settings,
  ) {
    this.#histories = new StoredHistories(archive, new FrameReader(settings.frames), caches);
    this.#embeds = settings.embeddingModel !== undefined;
  }

  search(reader: Reader, { conversation: name, query }: { conversation: string; query: string }): Promise<string> {
    return this.#using(reader, name, async ({ conversation, end }, claim) => {
      const [history, before] = [await this.#searched(conversation, end, claim), end.length];
      const hits = await this.retriever.search(conversation, history, query, { before, most: MOST_PASSAGES });
      if (hits.length === 0) return `Nothing in messages #1 to #${before} matches. Try other words.`;
      const page = passagesPage(history, hits, pageBytes(conversation.window));
      return `${page}\n${LOOKUP_TOOLS.read} gives a message whole, or from an offset on.`;
    });
  }

  read(reader: Reader, wanted: { conversation: string; to?: number | undefined } & Place): Promise<string> {
    const { conversation: name, from, to = from, offset } = wanted;
    if (to < from) throw new InputError(`"to" is ${to}, which comes before "from", ${from}.`);
    return this.#using(reader, name, async ({ conversation, end }, claim) => {
      const history = await this.#histories.upTo(conversation, end, claim);
      if (from > history.length)
        throw new InputError(
          `This value of "conversation" reaches messages #1 to #${history.length}. A later message is in view, and names its own value if it was shortened.`,
        );
      // The index has learnt the credentials of all these messages, which may stand in this one without a sign.
      const { credentials } = await this.retriever.indexOf(conversation, history, history.length);
      const { text, empty, next } = pageOf(history.slice(0, to), wanted, pageBytes(conversation.window), credentials);
      if (empty) return offset > 0 ? `Message #${from} ends before this offset.` : "There is no text there.";
      if (!next) return text;
      return `${text}\nThere is more. For the next page: ${JSON.stringify({ conversation: name, to, ...next })}`;
    });
  }

  async #using<T>(reader: Reader, name: string, use: (found: Branch, claim: Claim) => Promise<T>) {
    // The store is asked each time, so that an erasure by any process holds at once.
    const found = (await this.archive.holderOf(reader.tenant, name)) ?? (await this.#byId(reader.tenant, name));
    if (!found) throw new InputError(`No such conversation is stored. Copy "conversation" exactly. ${reader.advice}`);
    const claim = new Claim();
    try {
      return await use(found, claim);
    } finally {
      claim.release();
    }
  }

  /** For an embedding model the history goes on past `end`, since a message in view may give away a credential. */
  async #searched(conversation: Conversation, end: Prefix, claim: Claim): Promise<History> {
    if (this.#embeds) {
      const latest = await this.#histories.upTo(conversation, tipOf(conversation), claim).catch((error: unknown) => {
        // The latest turns came while transcripts were off.
        if (error instanceof InputError) return [];
        throw error;
      });
      if (hasPrefix(latest, end.length, end.hash)) return latest;
    }
    return this.#histories.upTo(conversation, end, claim);
  }

  async #byId(tenant: string | undefined, id: string): Promise<Branch | undefined> {
    const [conversation] = tenant === undefined ? [] : await this.archive.list({ tenant, id });
    return conversation && { conversation, end: tipOf(conversation) };
  }
}

import type { Caches } from "../caches.js";
import type { Dialect } from "../dialects/dialect.js";
import { type Command, commandIn, restarts } from "../history/commands.js";
import { FrameReader } from "../history/frames.js";
import { chain, fingerprintOf } from "../history/identity.js";
import { type CountedHistory, countedText, messageOf, sizeOf, textContent } from "../history/message.js";
import { withoutNotices } from "../history/notices.js";
import { tallyOf, tallyWith } from "../history/tally.js";
import type { Count } from "../history/tokens.js";
import { Tracer } from "../history/tracer.js";
import * as json from "../json/bytes.js";
import { asObject, parseJson } from "../json/values.js";
import { paced } from "../pace.js";
import type { StoreGuard } from "../store/guard.js";
import { BodyCache, type KnownHistory, samePreamble } from "./body-cache.js";
import { TokenCounts } from "./counts.js";
import { footprintOf, footprintOfKnown, footprintOfSpans, toDecode, toParse } from "./footprint.js";
import { findSystemMessages, type Placed, readItems } from "./items.js";
import { Claim } from "./memory.js";
import { MovingNotes } from "./moving-notes.js";
import { readPreamble } from "./preamble.js";
import type { ParsedRequest, Unread } from "./request.js";

/** Gives the items that this tenant has received under these ids. */
export type Resolve = (tenant: string, ids: string[]) => Promise<ReadonlyMap<string, unknown>>;

/** Turns a body into a history, at a cost that follows what is new in it. */
export class RequestReader {
  readonly #bodies: BodyCache;
  readonly #counts: TokenCounts;
  readonly #moving = new MovingNotes();

  constructor(
    caches: Caches,
    count: Count,
    private readonly resolve: Resolve,
    private readonly commands: boolean,
    private readonly frames = new FrameReader(),
  ) {
    this.#bodies = new BodyCache(caches);
    this.#counts = new TokenCounts(count);
  }

  /**
   * Throws a `JsonError` for malformed JSON, and says why of JSON that is for the upstream to judge.
   * `claim` grows by the memory that the request will take, and throws where that is not to be had.
   * `origin` is the seed of a stored history, which no longer holds the `/new` that it came from.
   */
  async read(
    tenant: string,
    dialect: Dialect,
    body: Buffer,
    origin = "",
    claim = new Claim(),
  ): Promise<ParsedRequest | Unread> {
    const open = json.valueAt(body, dialect.listKey);
    if (open === undefined || !json.opensList(body, open)) {
      // A string is parsed, and then written out again as an item.
      claim.grow({ passing: toParse(body) + toDecode(body), buffers: body.length });
      const given = asObject(json.parseBytes(body))[dialect.listKey];
      if (!dialect.takesString || typeof given !== "string") return "no-messages";
      const listed = json.withMembers(body, { [dialect.listKey]: dialect.items(textContent("user", given)) });
      return this.read(tenant, dialect, listed, origin, claim);
    }

    const { system: systemAt, start, end: systemEnd } = findSystemMessages(dialect, body, open);
    const base = start ?? systemEnd;
    const items = body.subarray(base);
    const cached = start === undefined ? undefined : this.#bodies.take(tenant, dialect.name + origin, items);
    const known = cached ?? { history: [], seed: origin };
    const last = known.history.at(-1);
    const knownEnd = last ? base + last.to : systemEnd;
    const next = last ? json.nextItem(body, knownEnd, false) : start;
    claim.grow(footprintOfKnown(known.history));
    const { placed, readable, end = knownEnd } = await readItems(dialect, body, base, next, claim);

    const envelope = [body.subarray(0, open + 1), body.subarray(end)] as const;
    const systemMessages = systemAt.map(({ from, to }) => body.subarray(from, to));
    const around = [body.subarray(0, base), envelope[1]] as const;
    const same = samePreamble(cached, around);
    if (same) claim.grow(same.footprint);
    const preamble =
      same ?? (await readPreamble({ dialect, envelope, systemMessages }, { body, systemAt }, this.#counts, claim));
    if (typeof preamble === "string") return preamble;
    if (!readable) return "not-a-message";
    if (start === undefined) return "no-messages";

    await this.#resolveReferences(tenant, dialect, placed, claim);
    let extended = await this.#extend(tenant, dialect, known, placed, claim);
    if (this.#moving.learn(tenant, extended.history, extended.seed))
      extended = await this.#extend(tenant, dialect, known, placed, claim);
    const { history, seed, command, uncounted } = extended;
    const { fields, systemTokens, toolTokens, systemHash, hasSecrets } = preamble;
    let counting: Promise<CountedHistory> | undefined;
    const count = async () => {
      const counted = await this.#counts.counted(history, uncounted);
      this.#bodies.put(tenant, dialect.name + origin, { bytes: items, history: counted, seed, around, preamble });
      return counted;
    };
    // biome-ignore format: a list of fields reads better in rows
    return {
      dialect, fields, envelope, items, history, seed, command, systemTokens, toolTokens, overcounted: history,
      systemMessages, systemHash, hasSecrets,
      whole: history.length === (last ? last.ordinal + 1 : 0) + placed.length,
      counted: () => (counting ??= count()),
    };
  }

  async #resolveReferences(tenant: string, dialect: Dialect, placed: Placed[], claim: Claim): Promise<void> {
    const references = placed.filter(({ content }) => content.reference);
    if (references.length === 0) return;
    const ids = references.map(({ content }) => content.itemId ?? "");
    const found = await this.resolve(tenant, ids);
    for (const reference of references) {
      const id = reference.content.itemId ?? "";
      if (!found.has(id)) continue;
      // A reply that was regenerated word for word is stored once, under its first id.
      const item = { ...asObject(found.get(id)), id };
      const content = dialect.content(item);
      if (!content) continue;
      reference.content = { ...content, reference: true, resolved: JSON.stringify(item) };
      claim.grow(footprintOf(reference.content));
    }
  }

  /** Chains new messages on, leaving out the exchanges that were with Pleat. */
  async #extend(tenant: string, dialect: Dialect, known: KnownHistory, placed: Placed[], claim: Claim) {
    let [history, seed, uncounted] = [[...known.history], known.seed, [] as number[]];
    const before = history.at(-1)?.ordinal ?? -1;
    let tracer = new Tracer(this.frames, history, seed);
    let command = undefined as Command | undefined;
    await paced(placed.entries(), ([at, { content: sent, from, to, piece, pieces }]) => {
      // Some clients add system messages after the last user message. After a command, they are left out with it.
      if (command && sent.role === "system" && placed[at + 1]?.content.role !== "user") return;
      // Pleat's answer to a command is plain text. Reasoning or calls came from a model, and must stay.
      const answersCommand = command && sent.role === "assistant" && sent.calls.length === 0 && !sent.opaque;
      command = this.commands ? commandIn(sent) : undefined;
      const previous = history.at(-1)?.hash ?? seed;
      if (command && restarts(command)) {
        [seed, history, uncounted] = [chain(previous, "restart"), [], []];
        tracer = new Tracer(this.frames, history, seed);
      }
      if (command || answersCommand || dialect.isOwnReply?.(sent)) return;
      const text = sent.role === "assistant" ? withoutNotices(sent.text) : sent.text;
      const content = text === sent.text ? sent : { ...sent, text };
      const fingerprint = fingerprintOf(content);
      const hash = chain(previous, fingerprint);
      const doubled = history.at(-1)?.role === sent.role || placed[at + 1]?.content.role === sent.role;
      const { spans, core } = tracer.trace(
        content,
        fingerprint,
        hash,
        doubled && this.#moving.has(tenant, fingerprint),
      );
      if (spans.length > 0) claim.grow(footprintOfSpans(spans));
      const place = {
        from,
        to,
        piece,
        pieces,
        fingerprint,
        hash,
        core,
        ordinal: before + 1 + at,
        edited: content !== sent,
      };
      const tokens = this.#counts.known(fingerprint, content);
      if (tokens === undefined) uncounted.push(history.length);
      const size = tokens ?? sizeOf(content, Buffer.byteLength(countedText(content)));
      const message = messageOf(content, place, size, spans);
      message.tally = tallyWith(tallyOf(history), message);
      history.push(message);
    });
    return { history, seed, command, uncounted };
  }
}

/** Looks up the items that references stand for. With the store down they stay unread. */
export function referenceResolver(guard: StoreGuard): Resolve {
  return async (tenant, ids) => {
    const found = await guard.attempt((store) => store.transcripts.items(tenant, ids));
    return new Map([...(found?.value ?? [])].map(([id, body]) => [id, parseJson(body)]));
  };
}

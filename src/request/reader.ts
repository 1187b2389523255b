import type { Caches } from "../caches.js";
import type { Dialect } from "../dialects/dialect.js";
import { isOwnItem } from "../dialects/responses/reply.js";
import { type Command, commandIn, restarts } from "../history/commands.js";
import { chain, fingerprintOf } from "../history/identity.js";
import { type Content, type Message, messageOf, sizeOf } from "../history/message.js";
import { withoutNotices } from "../history/notices.js";
import * as json from "../json/bytes.js";
import { asObject, parseJson } from "../json/values.js";
import { paced } from "../pace.js";
import type { StoreGuard } from "../store/guard.js";
import type { Count } from "../tokens/counter.js";
import { BodyCache } from "./body-cache.js";
import { TokenCounts } from "./counts.js";
import { type ParsedRequest, textContent } from "./request.js";

/** Gives the items that this tenant has received under these ids. */
export type Resolve = (tenant: string, ids: string[]) => Promise<ReadonlyMap<string, unknown>>;

/** Past these a request is no real one: further system messages count as history, and such a model is not looked up. */
const MOST_SYSTEM_MESSAGES = 500;
const LONGEST_MODEL = 1000;

type Placed = { content: Content; span: json.Span };

/** Turns a body into a history, at a cost that follows what is new in it. */
export class RequestReader {
  readonly #known: BodyCache;
  readonly #counts: TokenCounts;

  constructor(
    caches: Caches,
    count: Count,
    private readonly resolve: Resolve,
    private readonly commands: boolean,
  ) {
    this.#known = new BodyCache(caches);
    this.#counts = new TokenCounts(count);
  }

  /**
   * Throws a `JsonError` for malformed JSON, and gives `undefined` for JSON that is for the upstream to judge.
   * `origin` is the seed of a stored history, which no longer holds the `/new` that it came from.
   */
  async read(tenant: string, dialect: Dialect, body: Buffer, origin = ""): Promise<ParsedRequest | undefined> {
    const open = json.valueAt(body, dialect.listKey);
    if (open === undefined || !json.opensList(body, open)) {
      const given = asObject(json.parseBytes(body))[dialect.listKey];
      if (!dialect.takesString || typeof given !== "string") return undefined;
      return this.read(
        tenant,
        dialect,
        json.withMembers(body, { [dialect.listKey]: dialect.items(textContent("user", given)) }),
        origin,
      );
    }

    const { systemMessages, start, end: systemEnd } = readSystemMessages(dialect, body, open);
    const base = start ?? systemEnd;
    const items = body.subarray(base);
    const known = (start !== undefined && this.#known.take(tenant, dialect.name + origin, items)) || {
      history: [],
      seed: origin,
    };
    const last = known.history.at(-1);
    let end = last ? base + last.to : systemEnd;

    const placed: Placed[] = [];
    let readable = true;
    await paced(json.itemsFrom(body, last ? json.nextItem(body, end, false) : start), (span) => {
      const content = dialect.content(json.parseSpan(body, span));
      if (content) placed.push({ content, span: { from: span.from - base, to: span.to - base } });
      else readable = false;
      end = span.to;
    });

    const frame = [body.subarray(0, open + 1), body.subarray(end)] as const;
    const fields = readFields(dialect, Buffer.concat(frame));
    if (!fields || !readable || start === undefined) return undefined;

    await this.#resolveReferences(tenant, dialect, placed);
    const { history, seed, command, added } = await this.#extend(known, placed);
    const system = [fields.instructions, ...systemMessages.map(({ content }) => content.text)].join("\n");
    const systemTokens = systemMessages.reduce(
      (sum, { content }) => sum + sizeOf(content, 0),
      await this.#counts.ofText(system.trim()),
    );
    const toolTokens = await this.#counts.ofText(fields.tools);
    const uncounted = this.#counts.bound(added);
    const remember = () => this.#known.put(tenant, dialect.name + origin, { bytes: items, history, seed });
    let counting: Promise<void> | undefined;
    const counted = () => (counting ??= this.#counts.measure(uncounted).then(remember));

    const whole = history.length === (last ? last.item + 1 : 0) + placed.length;
    return {
      dialect,
      fields,
      frame,
      systemMessages,
      items,
      history,
      seed,
      command,
      whole,
      systemTokens,
      toolTokens,
      counted,
    };
  }

  async #resolveReferences(tenant: string, dialect: Dialect, placed: Placed[]): Promise<void> {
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
      if (content) reference.content = { ...content, reference: true, resolved: JSON.stringify(item) };
    }
  }

  /** Chains new messages on, leaving out the exchanges that were with Pleat. */
  async #extend(known: { history: readonly Message[]; seed: string }, placed: Placed[]) {
    let history = [...known.history];
    let { seed } = known;
    let added: Message[] = [];
    let item = history.at(-1)?.item ?? -1;
    let command = undefined as Command | undefined;
    await paced(
      placed.entries(),
      ([
        at,
        {
          content: sent,
          span: { from, to },
        },
      ]) => {
        item++;
        // Some clients put instructions after the history. They are for the turn that the command took.
        if (command && sent.role === "system" && placed[at + 1]?.content.role !== "user") return;
        // Reasoning and calls are a model's, and the provider refuses the items beside them if they go.
        const answersCommand = command && sent.role === "assistant" && sent.calls.length === 0 && !sent.opaque;
        command = this.commands ? commandIn(sent) : undefined;
        const previous = history.at(-1)?.hash ?? seed;
        if (command && restarts(command)) [seed, history, added] = [chain(previous, "restart"), [], []];
        if (command || answersCommand || isOwnItem(sent.itemId)) return;
        const text = sent.role === "assistant" ? withoutNotices(sent.text) : sent.text;
        const content = text === sent.text ? sent : { ...sent, text };
        const fingerprint = fingerprintOf(content);
        const hash = chain(previous, fingerprint);
        const message = messageOf(content, { from, to, fingerprint, hash, tokens: 0, item, edited: content !== sent });
        history.push(message);
        added.push(message);
      },
    );
    return { history, seed, command, added };
  }
}

/** The leading system messages, where the first other item starts, and where the last of them ends. */
function readSystemMessages(dialect: Dialect, body: Buffer, open: number) {
  const systemMessages: { bytes: Buffer; content: Content }[] = [];
  let end = open + 1;
  for (const span of json.itemsFrom(body, json.nextItem(body, end, true))) {
    const bytes = body.subarray(span.from, span.to);
    // The role alone decides, so that a large first message is not parsed on every turn.
    const role = json.memberBytes(bytes, "role");
    const isSystem =
      role &&
      systemMessages.length < MOST_SYSTEM_MESSAGES &&
      dialect.content({ role: json.parseBytes(role) })?.role === "system";
    const content = isSystem ? dialect.content(json.parseSpan(body, span)) : undefined;
    if (!content) return { systemMessages, start: span.from, end };
    systemMessages.push({ bytes, content });
    end = span.to;
  }
  return { systemMessages, start: undefined, end };
}

/** `shell` is the body with an empty list. Parsers disagree about a repeated key, so that is not read. */
function readFields(dialect: Dialect, shell: Buffer) {
  const request = asObject(json.parseBytes(shell));
  const lists = [...json.members(shell)].filter(({ key }) => key === dialect.listKey);
  const fields = lists.length === 1 ? dialect.fields(request) : undefined;
  return fields && fields.model.length <= LONGEST_MODEL ? fields : undefined;
}

/** Looks up the items that references stand for. With the store down they stay unread. */
export function referenceResolver(guard: StoreGuard): Resolve {
  return async (tenant, ids) => {
    const found = await guard.attempt((store) => store.transcripts.items(tenant, ids));
    return new Map([...(found?.value ?? [])].map(([id, body]) => [id, parseJson(body)]));
  };
}

// Each message carries what the history up to it adds up to, so that a turn need not go through all messages again.

/** What most histories have none of. Each is a field of a message. */
const TRAITS = ["pin", "sets", "media", "opaque", "spans", "cacheMark", "running", "bound", "edited"] as const;
export type Trait = (typeof TRAITS)[number];

export interface Tally {
  /** Those that any of the messages has. */
  traits: ReadonlySet<Trait>;
  /** Of all texts and arguments. */
  characters: number;
  /** Calls, attachments and spans. */
  parts: number;
  /** The bytes of the largest item. */
  largest: number;
}

type Tallied = Partial<Record<Trait, unknown>> & {
  text: string;
  reasoning?: string | undefined;
  resolved?: string | undefined;
  calls: readonly { arguments: string }[];
  media: readonly unknown[];
  spans?: readonly unknown[] | undefined;
  from: number;
  to: number;
  tally?: Tally | undefined;
};

const NOTHING: Tally = { traits: new Set(), characters: 0, parts: 0, largest: 0 };

const isSet = (value: unknown) => (Array.isArray(value) ? value.length > 0 : Boolean(value));

export function tallyWith({ traits, characters, parts, largest }: Tally, message: Tallied): Tally {
  const { text, reasoning = "", resolved = "", calls, media, spans = [], from, to } = message;
  const added = TRAITS.filter((trait) => isSet(message[trait]) && !traits.has(trait));
  const own = calls.reduce(
    (sum, call) => sum + call.arguments.length,
    text.length + reasoning.length + resolved.length,
  );
  return {
    traits: added.length > 0 ? new Set([...traits, ...added]) : traits,
    characters: characters + own,
    parts: parts + calls.length + media.length + spans.length,
    largest: Math.max(largest, to - from),
  };
}

/** Of a history from its start. */
export const tallyOf = (history: readonly Tallied[]) => history.at(-1)?.tally ?? history.reduce(tallyWith, NOTHING);

/** False only where none of the messages came with the trait. They may be any of a history's, in their order. */
export const mayHold = (messages: readonly Pick<Tallied, "tally">[], trait: Trait) =>
  messages.at(-1)?.tally?.traits.has(trait) ?? true;

import type { History } from "../../history/message.js";
import { paced } from "../../pace.js";
import { bytesOf, type Mention, mentionsIn } from "./mentions.js";
import { perCallFields } from "./per-call.js";
import { Shortlist } from "./shortlist.js";

export type Identifier = Pick<Mention, "value" | "note">;

/** What can be looked up again at will gets room only as far as the agent's calls have made use of its like. */
type Bulk = "relative import" | "listing";

interface Entry extends Identifier {
  score: number;
  /** Unset once it has been seen in any other way. */
  bulk: Bulk | undefined;
  /** A result showed it first, and no call has used it yet. */
  unused: boolean;
}

const MOST = 500;
/** A result with this many paths or versions is a listing of them. */
const LISTING = 8;
const ROOM_FOR: Record<Bulk, (used: number) => number> = {
  // An agent that copies imports is moving code between files.
  "relative import": (used) => (used >= 3 ? MOST : 0),
  listing: (used) => 12 + 4 * used,
};
const WEIGHTS: Partial<Record<Mention["source"], number>> = {
  person: 4,
  call: 3,
  quotation: 2,
  assistant: 1.5,
  instruction: 1.5,
};

const isListable = ({ kind, source }: Mention) =>
  kind === "version" ? source === "tool" || source === "quotation" : kind === "path" && source === "tool";

/** The identifiers before the cut, those most likely to be needed again first. */
export async function rankIdentifiers(history: History, cut: number): Promise<Identifier[]> {
  const perCall = await perCallFields(history);
  const ranked = new Shortlist<Entry>(bytesOf, ({ score }) => score);
  const used = { "relative import": 0, listing: 0 };
  const noteUse = (entry: Entry, { source }: Mention) => {
    if (!entry.unused || (source !== "call" && source !== "assistant")) return;
    if (entry.bulk) used[entry.bulk]++;
    entry.unused = false;
  };
  await paced(history.slice(0, cut).entries(), ([index, message]) => {
    const mentions = mentionsIn(message);
    // One name among hundreds in a listing says little.
    const crowd = Math.sqrt(Math.max(1, mentions.length / 12));
    const lists = mentions.filter(isListable).length >= LISTING;
    for (const mention of mentions) {
      const { value, note, source, kind } = mention;
      if (source === "tool" && perCall.has(note)) continue;
      const bulk = kind === "relative import" ? kind : lists && isListable(mention) ? "listing" : undefined;
      const entry = ranked.get(value) ?? { value, note, score: 0, bulk, unused: source === "tool" };
      noteUse(entry, mention);
      // What the person gave fades slowly: nobody else can bring it back.
      const fade = Math.max(source === "person" || source === "quotation" ? 0.25 : 0, 1 / (1 + (cut - index) / 20));
      entry.score += ((WEIGHTS[source] ?? 1) * fade) / crowd;
      entry.note ||= note;
      entry.bulk &&= bulk;
      ranked.set(value, entry);
    }
  });
  const inTail = new Set<string>();
  await paced(history.slice(cut), (message) => {
    for (const mention of mentionsIn(message)) {
      const entry = ranked.get(mention.value);
      if (!entry) continue;
      noteUse(entry, mention);
      inTail.add(entry.value);
    }
  });
  const worth = ({ value, score }: Entry) => (score * (inTail.has(value) ? 0.2 : 1)) / Math.sqrt(value.length);
  const taken = { "relative import": 0, listing: 0 };
  return ranked
    .values()
    .map((entry) => ({ ...entry, score: worth(entry) }))
    .sort((a, b) => b.score - a.score)
    .filter(({ bulk }) => !bulk || taken[bulk]++ < ROOM_FOR[bulk](used[bulk]))
    .slice(0, MOST);
}

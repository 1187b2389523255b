// The terms of the search index. They are stored, so a change here needs a migration that empties the index.
import { accountOf } from "../../tenants.js";
import { SPACED, UNSPACED } from "./text.js";

/** A word is indexed by its openings of these lengths, and looked up by the longest that it has. */
const OPENINGS = [4, 6, 9];
const RUNS = new RegExp(`${UNSPACED}+|${SPACED}+`, "gv");
const ASCII_RUNS = /[A-Z0-9]+/g;
const STARTS_UNSPACED = new RegExp(`^${UNSPACED}`, "v");
const DIGIT = /\p{N}/u;

/** With no tenant or account, everyone's. An account is a tenant with all its scopes. */
export type Owners = Partial<Record<"tenant" | "account", string | undefined>>;

/** The terms under which a message is found. */
export function termsOfMessage(text: string, tenant: string): Set<number> {
  const terms = new Set(termsOfOwners({ tenant, account: tenant }));
  for (const run of runsOf(text)) {
    if (isUnspaced(run)) {
      for (const character of run) terms.add(termOf(character));
      for (const pair of pairsOf(run)) terms.add(termOf(pair));
      continue;
    }
    const digit = run.search(DIGIT);
    if (digit >= 0) terms.add(termOf(run));
    const letters = digit < 0 ? run : run.slice(0, digit);
    if (letters) for (const opening of openingsOf(letters)) terms.add(termOf(opening));
  }
  return terms;
}

/** The terms that a message must have to hold this text. */
export function termsOfQuery(text: string): number[] {
  const pieces = [...runsOf(text)].flatMap((run) => {
    if (!isUnspaced(run)) return DIGIT.test(run) ? [run] : openingsOf(run).slice(-1);
    const pairs = pairsOf(run);
    return pairs.length > 0 ? pairs : [run];
  });
  return [...new Set(pieces.map(termOf))];
}

/** No word has a space, so none spells these. */
export function termsOfOwners({ tenant, account }: Owners): number[] {
  return [
    ...(tenant === undefined ? [] : [termOf(`tenant ${tenant}`)]),
    ...(account ? [termOf(`account ${accountOf(account)}`)] : []),
  ];
}

function runsOf(text: string): Set<string> {
  // Both ways, since some letters have two small forms, and some two capitals.
  const folded = text.toLowerCase().toUpperCase();
  return new Set(folded.match(/[\u0080-\uffff]/.test(folded) ? RUNS : ASCII_RUNS));
}

const isUnspaced = (run: string) => run.charCodeAt(0) > 0x7f && STARTS_UNSPACED.test(run);

function openingsOf(word: string): string[] {
  const openings = OPENINGS.filter((length) => length <= word.length).map((length) => word.slice(0, length));
  return openings.length > 0 ? openings : [word];
}

function pairsOf(run: string): string[] {
  const characters = [...run];
  return characters.slice(1).map((second, at) => characters[at] + second);
}

/** FNV-1a, folded to 25 bits. A collision only adds a candidate. */
function termOf(piece: string): number {
  let hash = 0x811c9dc5;
  for (let at = 0; at < piece.length; at++) hash = Math.imul(hash ^ piece.charCodeAt(at), 0x01000193);
  return (hash ^ (hash >>> 25)) & 0x1ffffff;
}

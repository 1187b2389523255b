// Cuts messages into passages: runs of sentences that are short enough to quote.
import { type Credentials, credentialsIn } from "../history/credentials.js";
import { type Content, type Message, textContent } from "../history/message.js";
import { bySpeaker, withSpans } from "../history/origins.js";
import { detached, sentencesOf, sliceText } from "../history/text.js";

export interface Passage {
  /** Its message's index in the history. */
  at: number;
  role: Message["role"];
  /** On one line. Credentials are masked, unless these are the person's own words. */
  text: string;
  /** The text for another host, where it holds a credential of the person's. */
  masked?: string;
}

const PASSAGE_CHARS = 320;
/** A sentence stays whole up to this length. */
const LONGEST_SENTENCE = 640;
/** A long message is read a stretch at a time, so that other requests get their turn in between. */
const STRETCH_CHARS = 16_000;
/** Enough for a private key that runs past the end of a stretch. */
const OVERLAP_CHARS = 4000;

/** Has `credentials` learn those that a message holds, and yields after each small step. */
export function* learning(message: Message, credentials: Credentials): Generator<never[]> {
  for (const text of [message.text, ...message.calls.map((call) => call.arguments)]) {
    for (const [from, to] of piecesOf(text, STRETCH_CHARS)) {
      credentials.learn(credentialsIn(textContent("tool", text.slice(from, to + OVERLAP_CHARS))));
      yield [];
    }
  }
}

/** A message's passages, in batches that are each quick to make. `credentials` learns those that it holds. */
export function* passagesOf(message: Message, at: number, credentials: Credentials): Generator<Passage[]> {
  yield* learning(message, credentials);
  for (const { role, text } of searchedIn(message)) {
    for (const [from, to] of piecesOf(text, STRETCH_CHARS)) {
      const hidden = credentials.mask(text.slice(from, to));
      const stretch = role === "user" ? text.slice(from, to) : hidden;
      yield packed(stretch).map((own) => {
        const passage = { at, role, text: detached(own) };
        return stretch === hidden ? passage : { ...passage, masked: detached(wordsLeftIn(hidden, own)) };
      });
    }
  }
}

/** A passage may hold part of a credential, or one without its name, so it keeps only the words that masking has left. */
const wordsLeftIn = (masked: string, passage: string) =>
  passage.replace(/\S+/g, (word) => (masked.includes(word) ? word : "[redacted]"));

/** A message's text by speaker. A frame is left out, unless it was only guessed to be one. */
function searchedIn(message: Message): Pick<Content, "role" | "text">[] {
  const framed = message.spans?.some(({ apart }) => apart);
  const said = bySpeaker(
    framed ? withSpans(message, (text, { apart, doubt }) => (apart && !doubt ? "" : text)) : message,
  );
  return [...said, ...message.calls.map((call) => ({ role: message.role, text: `${call.name} ${call.arguments}` }))];
}

/** Ranges of at most `most` characters, which end at a line break or a space where their second half has one. */
function* piecesOf(text: string, most: number): Generator<[number, number]> {
  for (let from = 0; from < text.length; ) {
    const piece = sliceText(text, from, from + most);
    const ends = from + most >= text.length ? [] : [piece.lastIndexOf("\n"), piece.lastIndexOf(" ")];
    const to = from + (ends.find((end) => end > most / 2) ?? piece.length);
    yield [from, to];
    from = to;
  }
}

function packed(text: string): string[] {
  const passages: string[] = [];
  const sentences = sentencesOf(text.replace(/[^\S\n]+/g, " ")).flatMap((one) =>
    one.length <= LONGEST_SENTENCE ? one : [...piecesOf(one, PASSAGE_CHARS)].map((range) => one.slice(...range).trim()),
  );
  for (const sentence of sentences) {
    const last = passages.at(-1);
    if (last && last.length + sentence.length < PASSAGE_CHARS) passages[passages.length - 1] = `${last} ${sentence}`;
    else passages.push(sentence);
  }
  return passages;
}

/** A slice that never splits a surrogate pair, which providers reject as invalid Unicode. */
export function sliceText(text: string, from: number, to = text.length): string {
  const whole = (index: number) => {
    const code = text.charCodeAt(index);
    return index > 0 && code >= 0xdc00 && code <= 0xdfff ? index - 1 : index;
  };
  return text.slice(whole(Math.max(0, from)), whole(to));
}

/** At most `most` characters, from the head and the end. */
export function headAndEnd(text: string, most: number): string {
  return text.length > most ? `${sliceText(text, 0, most / 2)}\n${sliceText(text, text.length - most / 2)}` : text;
}

/** About `keep` characters from the head and the end, with a marker between them, which may say `more`. */
export function clipText(text: string, keep: number, more = ""): string {
  const head = Math.max(0, Math.floor(keep * 0.6));
  const end = Math.max(0, Math.floor(keep) - head);
  const marker = `\n[… ${text.length - head - end} characters clipped to fit the context window${more} …]\n`;
  if (head + end + marker.length >= text.length) return text;
  return sliceText(text, 0, head) + marker + sliceText(text, text.length - end);
}

/** The opening of a text, on one line. */
export function oneLine(text: string, length: number): string {
  const line = sliceText(text, 0, length * 3)
    .replace(/\s+/g, " ")
    .trim();
  return line.length > length || text.length > length * 3 ? `${sliceText(line, 0, length)}…` : line;
}

/** A copy that lets go of the large string that `text` was sliced from. */
export function detached(text: string): string {
  return ` ${text}`.slice(1);
}

export function sentencesOf(text: string): string[] {
  return text
    .split(/\n+|(?<=[。！？])|(?<=[.!?]["”')]?)(?<!\b(?:e\.g|i\.e|z\. ?B|vs|Dr|Mrs?|Ms|St|Nr|\d{1,2})\.) +(?=\S)/)
    .map((sentence) => sentence.trim())
    .filter(Boolean);
}

export const isQuestion = (sentence: string) => /[?？؟]["”')]?$/.test(sentence);

import { anyOf, EXCEEDS, gap, phrase } from "./wordings.js";

const raw = String.raw;
const IMAGES = anyOf(raw`images\b|image\(s\)|image[ _](?:inputs|parts|items|urls|blocks|attachments)|media items`);
const IMAGE = raw`(?:(?:input|inline|total) )?(?:images?\b(?![ -](?:size|tokens?|dimensions?|file|format|type))|media items?)`;
const NUMBER_OF_IMAGES = anyOf(
  raw`(?:number|count|amount) of (?:\w+ )?${IMAGES}`,
  raw`(?:images?|media)[ _](?:count|number|num)(?![a-z])|max[ _]images`,
  "图[片像象](?:的|上传)?(?:数量|张数|个数)",
);
/** A whole number that is no part of a path, a decimal or a size. */
const MOST = raw`(?<![\w.])(?<most>\d{1,4}|one|a single)(?!\w|\.\d| ?(?:bytes|pixels|px|tokens|[kmg]i?b\b))`;
const AT_MOST = anyOf(
  raw`at most|up to|more than|\bonly(?: \w+)?|(?:max(?:imum)?|limit(?:ed)?)(?: of| is| to|:)?`,
  "最多(?:支持|上传|允许)?",
);
const MOST_IMAGES = `${AT_MOST} ?${MOST} ?(?:${IMAGE}|[张个]图)`;

/** The request holds more images than one request may. The size of a single image is another matter. */
export const tooManyImages = phrase(
  raw`too[ _](?:many[ _](?:\w+ )?${IMAGES}|much media)|many-image|图[片像象](?:过多|太多)`,
  "images?[ _]limit|multiple images (?:are |is )?(?:not|un)|limit-mm-per-prompt",
  raw`\d ${IMAGES}${gap(40)}(?:${EXCEEDS}|> ?\d|\bmax|\blimit|\bup to)(?!${gap(40)}(?:size|bytes|pixels|tokens|[kmg]i?b\b))`,
  raw`${NUMBER_OF_IMAGES}${gap(50)}(?:${EXCEEDS}|limit|at most|too (?:large|high)|过多|上限|限制)`,
  `(?:${EXCEEDS}|max|limit)${gap(40)}${NUMBER_OF_IMAGES}`,
  `${IMAGES} per (?:request|prompt|conversation)`,
  MOST_IMAGES,
);

/** The first that matches wins. */
const LIMITS = [
  MOST_IMAGES,
  `> ?${MOST}`,
  `\\bimage=${MOST}`,
  raw`(?:\bmax|limit|allowed|at most|up to|上限|限制|最多)[^\d.,]{0,50}${MOST}`,
  raw`(?:${EXCEEDS})[^\d.,]{0,20}${MOST}`,
].map((pattern) => new RegExp(pattern));

/** How many images a request may hold, where such an error says so. */
export function mostImagesIn(messages: readonly string[]): number | undefined {
  const text = messages.filter((message) => tooManyImages.test(message)).join(". ");
  const most = LIMITS.map((pattern) => pattern.exec(text)?.groups?.most).find(Boolean);
  return most === undefined ? undefined : /\d/.test(most) ? Number(most) : 1;
}

// Tool arguments in the formats that carry them as a JSON value, where OpenAI's carry a string.
import { isDeepStrictEqual } from "node:util";
import {
  encode,
  itemsFrom,
  joinList,
  memberBytes,
  members,
  nextItem,
  parseBytes,
  skipValue,
  withMembers,
} from "../json/bytes.js";
import { isObject, parseJson } from "../json/values.js";

/** Parsing has rounded any longer integer. Only then are the arguments looked for in the item's bytes. */
const MAY_BE_ROUNDED = /[:,[]-?\d(?:\d{15}|[\d.]*e\+)/;

export const hasLongNumber = (json: string) => /\d{16}/.test(json);

export function argumentsText(value: unknown, written: () => Buffer | undefined): string {
  const text = JSON.stringify(value ?? {});
  return (MAY_BE_ROUNDED.test(text) && written()?.toString()) || text;
}

/** Arguments from another format, which may be any text. */
export function argumentsValue(text: string) {
  const value = parseJson(text || "{}");
  return isObject(value) ? value : { input: text };
}

/** The call with `text` for the arguments under `key`. What has not changed in them keeps its bytes. */
export function withArguments(call: Buffer, key: string, text: string | undefined): Buffer {
  const own = memberBytes(call, key);
  return own && text !== undefined ? withMembers(call, { [key]: patched(own, parseJson(text) ?? {}) }) : call;
}

/** `value` as JSON, with the bytes of `original` wherever the two agree, so that big integers there keep their digits. */
function patched(original: Buffer, value: unknown): Buffer {
  const own = parseBytes(original);
  if (isDeepStrictEqual(own, value)) return original;
  if (Array.isArray(own) && Array.isArray(value) && own.length === value.length) {
    const spans = [...itemsFrom(original, nextItem(original, 1, true))];
    return joinList(spans.map(({ from, to }, at) => patched(original.subarray(from, to), value[at])));
  }
  if (!isObject(own) || !isObject(value) || Object.keys(own).join() !== Object.keys(value).join()) return encode(value);
  const changed = [...members(original)].flatMap(({ key, valueAt }) => {
    const [name, bytes] = [String(key), original.subarray(valueAt, skipValue(original, valueAt))];
    return isDeepStrictEqual(own[name], value[name]) ? [] : [[name, patched(bytes, value[name])] as const];
  });
  return withMembers(original, Object.fromEntries(changed));
}

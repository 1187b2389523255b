// What a person is shown of a request beside its messages' content, in any dialect.

import type { Content } from "../history/message.js";
import type { StoredJson } from "../history/transcript.js";
import { itemsFrom, members, nextItem, opensList, parseBytes, skipValue } from "../json/bytes.js";
import { asList, asObject, asText, parseJson } from "../json/values.js";
import type { Dialect } from "./dialect.js";
import { dialectNamed } from "./index.js";

/** A message's content, with the JSON of the item that holds it alone. */
export type Displayed = Content & { body: string };

/** A member of a request or one of its tools, by name, with its JSON. */
export type NamedJson = { name: string; json: string };

const SYSTEM_MEMBERS = ["system", "instructions"];

/** A request's body, taken apart. */
export function displayOf(dialect: Dialect, body: Buffer) {
  const parts = { messages: [] as Displayed[], tools: [] as NamedJson[], settings: [] as NamedJson[] };
  const system: Record<string, unknown> = {};
  for (const { key, valueAt } of members(body)) {
    const [name, value] = [asText(key), body.subarray(valueAt, skipValue(body, valueAt))];
    if (name === dialect.listKey) parts.messages = messagesIn(dialect, value);
    else if (name === "tools" && opensList(value, 0)) parts.tools = itemsOf(value).map(toolOf);
    else if (SYSTEM_MEMBERS.includes(name) && dialect.fields({ [name]: parseBytes(value) })?.instructions)
      system[name] = parseBytes(value);
    else parts.settings.push({ name, json: value.toString() });
  }
  return { instructions: dialect.fields(system)?.instructions ?? "", ...parts };
}

const itemsOf = (list: Buffer) =>
  [...itemsFrom(list, nextItem(list, 1, true))].map(({ from, to }) => list.subarray(from, to));

function messagesIn(dialect: Dialect, list: Buffer): Displayed[] {
  const items = opensList(list, 0) ? itemsOf(list) : [Buffer.from(`{"role":"user","content":${list}}`)];
  return items
    .flatMap((item) => dialect.packing?.split(item) ?? item)
    .flatMap((item) => {
      const content = dialect.content(parseBytes(item), item);
      return content ? [{ ...content, body: item.toString() }] : [];
    });
}

function toolOf(bytes: Buffer): NamedJson {
  const tool = asObject(parseBytes(bytes));
  const name = asText(tool.name) || asText(asObject(tool[asText(tool.type)]).name) || asText(tool.type);
  return { name, json: bytes.toString() };
}

export function storedSystemText(stored: StoredJson | undefined): string {
  const texts = asList(parseJson(stored?.body ?? "")).map(
    (item) => dialectNamed(stored?.dialect ?? null).content(item)?.text,
  );
  return texts.filter(Boolean).join("\n\n");
}

/** The words with which a model declined, which the formats keep apart from its text. */
export function refusalIn({ body }: Displayed): string {
  if (!body.includes('"refusal"')) return "";
  const item = asObject(parseJson(body));
  return [item, ...asList(item.content)].map((part) => asText(asObject(part).refusal)).join("");
}

/** What kind of item it is, for one that Pleat cannot read. */
export const itemTypeOf = ({ body }: Displayed) => asText(asObject(parseJson(body)).type).slice(0, 80);

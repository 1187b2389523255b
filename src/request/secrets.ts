// A body may hold keys beside its messages: a gateway's `api_key`, or the token for an MCP server that the provider calls.
import { itemsFrom, members, nextItem, opensList, type Span, skipValue } from "../json/bytes.js";

const SECRET_MEMBER =
  /^(?:(?:extra_)?headers|authorization|authentication|connection_string)$|(?:api|access)[-_]?key$|(?<!(?:eos|bos|pad)_)token$|(?:secret|password|credentials)$/i;
/** A schema describes such members, and holds no keys. */
const SCHEMA_MEMBER = /^(?:properties|\$defs|(?:input_|json_)?schema)$/;
const SHORTEST = '"12345678"'.length;
const DEEPEST = 8;
const MASK = Buffer.from('"[redacted]"');

/** Where a request has such strings, outside its list of messages. */
export function* secretsIn(body: Buffer, listKey: string): Generator<Span, undefined> {
  function* within(from: number, isSecret: boolean, depth: number): Generator<Span> {
    const value = body.subarray(from);
    if (value[0] === MASK[0]) {
      const to = skipValue(body, from);
      if (isSecret && to - from >= SHORTEST) yield { from, to };
    } else if (depth < DEEPEST && opensList(value, 0)) {
      for (const item of itemsFrom(body, nextItem(body, from + 1, true))) yield* within(item.from, isSecret, depth + 1);
    } else if (depth < DEEPEST) {
      for (const { key, valueAt } of members(value)) {
        const skipped = SCHEMA_MEMBER.test(`${key}`) || (depth === 0 && key === listKey);
        if (!skipped) yield* within(from + valueAt, isSecret || SECRET_MEMBER.test(`${key}`), depth + 1);
      }
    }
  }
  yield* within(0, false, 0);
}

export function withoutSecrets(body: Buffer, listKey: string): Buffer {
  const parts: Buffer[] = [];
  let done = 0;
  for (const { from, to } of secretsIn(body, listKey)) {
    parts.push(body.subarray(done, from), MASK);
    done = to;
  }
  return Buffer.concat([...parts, body.subarray(done)]);
}

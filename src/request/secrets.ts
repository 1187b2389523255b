// A body may hold keys beside its messages: a gateway's `api_key`, or the token for an MCP server that the provider calls.
import { isObject } from "../json/values.js";

const SECRET_MEMBER =
  /^(?:(?:extra_)?headers|authorization)$|(?:api|access)[-_]?key$|(?:secret|token|password|credentials)$/i;
/** Schemas describe such members, and hold no keys. */
const SCHEMA_MEMBER = /^(?:parameters|properties|(?:input_|json_)?schema)$/;
const SHORTEST = 8;
const MOST_SECRETS = 100;
const MASK = Buffer.from('"[redacted]"');

/** The JSON of each such string in a request's members. */
export function secretsIn(members: unknown): string[] {
  const found = new Set<string>();
  const visit = (value: unknown, isSecret: boolean): void => {
    if (typeof value === "string" && isSecret && value.length >= SHORTEST) found.add(JSON.stringify(value));
    else if (Array.isArray(value)) for (const item of value) visit(item, isSecret);
    else if (isObject(value))
      for (const name in value) if (!SCHEMA_MEMBER.test(name)) visit(value[name], isSecret || SECRET_MEMBER.test(name));
  };
  visit(members, false);
  return [...found].slice(0, MOST_SECRETS);
}

export function withoutSecrets(body: Buffer, secrets: readonly string[]): Buffer {
  return secrets.reduce((bytes, secret) => {
    const parts: Buffer[] = [];
    let done = 0;
    for (let at = bytes.indexOf(secret); at >= 0; at = bytes.indexOf(secret, done)) {
      parts.push(bytes.subarray(done, at), MASK);
      done = at + Buffer.byteLength(secret);
    }
    return done === 0 ? bytes : Buffer.concat([...parts, bytes.subarray(done)]);
  }, body);
}

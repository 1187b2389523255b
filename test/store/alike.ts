// A new chat beside many that opened the same way.
import { exchanges, user } from "../support/histories.js";

export const EXAMPLES = exchanges(3, 10);

/** SQL that copies the one stored conversation `count` times: for its own tenant, or each for another. */
export function copiesOf(columns: string[], count: number, strangers: boolean): string[] {
  const tenant = strangers ? "tenant || '/' || n" : "tenant";
  const changed = { key: "'k' || n", id: "'c' || n", tenant };
  const numbers = `with recursive copy(n) as (select 1 union all select n + 1 from copy where n < ${count})`;
  const names = columns.map((column) => `"${column}"`);
  return [
    `${numbers} insert into entries (conversation, tenant, hash, parent, position, content, "createdAt")
      select 'k' || n, ${tenant}, hash, parent, position, content, "createdAt" from copy, entries`,
    `${numbers} insert into conversations (${names})
      select ${columns.map((column, at) => changed[column] ?? names[at])} from copy, conversations`,
  ];
}

/** The first turn of the many, and the requests of a new chat beside them. */
export const OPENINGS = {
  examples: [[...EXAMPLES, user("Mine.")], [[...EXAMPLES, user("Yours.")]]],
  greeting: [[user("hi")], [[user("hi")], [user("hi"), { role: "assistant", content: "OK." }, user("Yours.")]]],
};

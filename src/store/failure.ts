import { causeOf, messageIn } from "../errors.js";

/** What can be wrong with the store itself. Only `broken` needs an operator to change something before it passes. */
export type Trouble = "locked" | "full" | "read-only" | "down" | "broken";

/** A failure of the store that its database gave no code for. */
export class StoreFailure extends Error {
  constructor(
    readonly trouble: Trouble,
    readonly code: string,
    message: string,
  ) {
    super(message);
  }

  static from(error: unknown, trouble: Trouble): StoreFailure {
    // Connecting to a name with several addresses fails once for each.
    const first = error instanceof AggregateError ? error.errors[0] : error;
    return new StoreFailure(trouble, causeOf(first), messageIn(first));
  }
}

/** By SQLite's result codes and PostgreSQL's SQLSTATEs. */
const CODES: [Trouble, RegExp][] = [
  ["locked", /^SQLITE_(?:BUSY|LOCKED|PROTOCOL)|^(?:40P01|40001|55P03)$/],
  ["full", /^SQLITE_(?:FULL|IOERR_WRITE|IOERR_SHMSIZE)|^53100$/],
  ["read-only", /^SQLITE_READONLY|^25006$/],
  ["down", /^SQLITE_(?:IOERR|NOMEM)|^(?:08|53|57|58)\w{3}$|^25P03$/],
  ["broken", /^SQLITE_(?:CORRUPT|NOTADB|CANTOPEN)|^(?:XX001|XX002|42501)$/],
];

/** `undefined` for an error that says nothing about the store: a bug, or one operation's bad data. */
export function troubleIn(error: unknown): Trouble | undefined {
  if (error instanceof StoreFailure) return error.trouble;
  return CODES.find(([, codes]) => codes.test(causeOf(error)))?.[0];
}

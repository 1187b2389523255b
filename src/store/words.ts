import { sql } from "kysely";
import type { Database, Entry } from "./schema.js";
import type { Transact } from "./transactions.js";
import type { StoredMessage } from "./transcripts.js";

/** An entry that has text, and the size of its JSON. */
export type SizedEntry = Entry & { bytes: number };
export type IndexRow = Pick<Entry, "conversation" | "hash" | "content"> & { terms: readonly number[] };

const SIZED_ENTRIES = sql`
  select conversation, tenant, hash, parent, position, content, "createdAt", coalesce((select octet_length(body)
    from contents where contents.key = entries.content and contents.tenant = entries.tenant), 0) as bytes
  from entries where content is not null`;
/** How many of its pages SQLite rewrites in one step of a sweep. */
const SWEPT_PAGES = 16;

const token = (term: number) => term.toString(36);

/**
 * The search index: a row of terms for each stored message, whose id is in `entries.indexed`. A later row has a higher
 * id. It is an FTS5 table on SQLite, and an array under a GIN index on PostgreSQL.
 */
export class Words {
  constructor(
    private readonly db: Database,
    private readonly transact: Transact,
    private readonly shared: boolean,
  ) {}

  /** Entries that are not in the index yet. */
  async pending(first: "oldest" | "newest", most: number): Promise<SizedEntry[]> {
    const way = sql.raw(first === "oldest" ? "asc" : "desc");
    const { rows } = await sql<SizedEntry>`${SIZED_ENTRIES} and indexed is null
      order by indexed ${way}, "createdAt" ${way}, position ${way} limit ${most}`.execute(this.db);
    return rows;
  }

  /** The ids of the rows that have all these terms, highest first. */
  async holding(terms: readonly number[], below: number, most: number): Promise<number[]> {
    const query = this.shared
      ? sql<{ id: string }>`select id from words where terms @> ${terms}::integer[] and id < ${below}
          order by id desc limit ${most}`
      : // FTS5 skips to a bound only if that is an integer, and the driver binds numbers as reals.
        sql<{ id: number }>`select rowid as id from words where words match ${terms.map(token).join(" ")}
          and rowid < ${BigInt(below)} order by rowid desc limit ${most}`;
    return (await query.execute(this.db)).rows.map(({ id }) => Number(id));
  }

  /** Highest id first. */
  async entries(ids: readonly number[]): Promise<SizedEntry[]> {
    const query = sql<SizedEntry>`${SIZED_ENTRIES} and indexed in (${sql.join(ids)}) order by indexed desc`;
    return (await query.execute(this.db)).rows;
  }

  /** The entries with their JSON, in the same order. One that has been erased meanwhile has none. */
  async read(entries: readonly Entry[]): Promise<StoredMessage[]> {
    if (entries.length === 0) return [];
    const wanted = entries.map(({ content, tenant }, at) => sql`(${sql.lit(at)}, ${content}, ${tenant})`);
    const { rows } = await sql<{ place: number; dialect: string; body: string }>`
      with wanted (place, key, tenant) as (values ${sql.join(wanted)})
      select place, dialect, body from wanted cross join contents
      where contents.key = wanted.key and contents.tenant = wanted.tenant`.execute(this.db);
    const found = new Map(rows.map((row) => [row.place, row]));
    return entries.map((entry, at) => {
      const { dialect = null, body = null } = found.get(at) ?? {};
      return { ...entry, dialect, body };
    });
  }

  /** Leaves out entries that were erased or indexed meanwhile. Gives how many it added. */
  add(rows: readonly IndexRow[]): Promise<number> {
    return this.shared ? this.#addToPostgres(rows) : this.#addToSqlite(rows);
  }

  #addToSqlite(rows: readonly IndexRow[]): Promise<number> {
    // SQLite has one lock for all tenants.
    return this.transact("", "adding", async (db) => {
      const highest = sql<{ id: number | null }>`select max(indexed) as id from entries where content is not null`;
      const start = (await highest.execute(db)).rows[0]?.id ?? 0;
      let id = start;
      for (const { conversation, hash, content, terms } of rows) {
        const claim = sql`update entries set indexed = ${id + 1}
          where hash = ${hash} and conversation = ${conversation} and +content = ${content} and +indexed is null`;
        if (!(await claim.execute(db)).numAffectedRows) continue;
        await sql`insert into words (rowid, terms) values (${BigInt(++id)}, ${terms.map(token).join(" ")})`.execute(db);
      }
      return id - start;
    });
  }

  /** One statement that waits for no row, so that it cannot deadlock with an erasure or with another replica. */
  async #addToPostgres(rows: readonly IndexRow[]): Promise<number> {
    const given = JSON.stringify(rows.map((row, place) => ({ ...row, place })));
    const { numAffectedRows } = await sql`
      with free as (
        select given.* from json_to_recordset(${given})
          as given (place integer, conversation text, hash text, content text, terms integer[])
        cross join lateral (select from conversations where key = given.conversation for key share skip locked) kept
        cross join lateral (select indexed, content from entries
          where hash = given.hash and conversation = given.conversation for update skip locked) entry
        where entry.indexed is null and entry.content = given.content order by place),
      numbered as (select nextval('word_ids') as id, * from free),
      added as (insert into words (id, conversation, terms) select id, conversation, terms from numbered)
      update entries set indexed = numbered.id from numbered
      where entries.hash = numbered.hash and entries.conversation = numbered.conversation`.execute(this.db);
    return Number(numAffectedRows);
  }

  /** Whether terms of erased messages remain. FTS5 only marks their rows, in pages with ids from 2^53 on. */
  async holdsErased(): Promise<boolean> {
    if (this.shared) return false;
    return (await sql`select 1 from words_data where id >= (1 << 53) limit 1`.execute(this.db)).rows.length > 0;
  }

  /** Starts to rewrite SQLite's whole index, which drops those terms. */
  async startSweep(): Promise<void> {
    await this.#merge(this.db, -SWEPT_PAGES);
  }

  /** Does one more step of that, or gives false where none is left. */
  continueSweep(): Promise<boolean> {
    return this.db.connection().execute(async (db) => {
      const changes = async () =>
        (await sql<{ total: number }>`select total_changes() as total`.execute(db)).rows[0]?.total ?? 0;
      const before = await changes();
      await this.#merge(db, SWEPT_PAGES);
      return (await changes()) - before > 1;
    });
  }

  #merge(db: Database, pages: number) {
    return sql`insert into words (words, rank) values ('merge', ${sql.lit(pages)})`.execute(db);
  }
}

type Kind = "sqlite" | "postgres";
/** In the SQL that SQLite and PostgreSQL share, or else what each needs. */
export type Statement = string | Record<Kind, string[]>;

export const sqlFor = (kind: Kind, statements: Statement[]) =>
  statements.flatMap((statement) => (typeof statement === "string" ? statement : statement[kind]));

// Times are epoch milliseconds. A released migration never changes.
export const MIGRATIONS: Record<string, Statement[]> = {
  "0001": [
    `create table meta (name text primary key, value text not null)`,
    `create table conversations (
      key text primary key, tenant text not null, id text not null, dialect text not null, model text not null,
      seed text not null, root text not null, opening integer not null, head text not null, length integer not null,
      asked text not null, "askedLength" integer not null, generation integer not null, revision integer not null,
      received integer not null, sent integer not null, "window" integer not null,
      "spentInput" double precision not null, "spentOutput" double precision not null,
      trimmed integer not null, cleared integer not null, lead text not null, "restartedAs" text, "branchedFrom" text,
      textless integer not null, "createdAt" double precision not null, "updatedAt" double precision not null)`,
    `create index conversations_by_tenant on conversations (tenant)`,
    `create table entries (
      conversation text not null, tenant text not null, hash text not null, parent text, position integer not null,
      content text, "createdAt" double precision not null, primary key (hash, conversation))`,
    `create index entries_by_conversation on entries (conversation)`,
    `create index entries_by_content on entries (content)`,
    `create table contents (
      tenant text not null, key text not null, dialect text not null, body text not null, primary key (key, tenant))`,
    `create table leads (conversation text primary key, dialect text not null, body text not null)`,
    `create table items (
      tenant text not null, id text not null, conversation text not null, content text, primary key (id, tenant))`,
    `create index items_by_conversation on items (conversation)`,
    `create table checkpoints (
      id text primary key, tenant text not null, hash text not null, cut integer not null,
      "boundTo" text, body text not null)`,
    `create index checkpoints_by_hash on checkpoints (hash)`,
    `create table turns (
      conversation text not null, at double precision not null, action text not null, length integer not null,
      generation integer not null, received integer not null, sent integer not null, "window" integer not null,
      cacheable integer not null, "cacheableUnchanged" integer not null)`,
    `create index turns_by_conversation on turns (conversation)`,
    `create table imports (
      conversation text not null, position integer not null, body text not null, hash text, mark text,
      primary key (conversation, position))`,
    `create table leases (
      tenant text not null, name text not null, cut integer not null, holder text not null,
      "expiresAt" double precision not null, primary key (tenant, name))`,
    `create table keys (
      id text primary key, hash text not null unique, tenant text not null,
      "createdAt" double precision not null, "revokedAt" double precision)`,
    `create table erasures (
      id text primary key, tenant text not null, conversation text not null, at double precision not null)`,
  ],
  "0002": [
    `create table signouts (id text primary key, "expiresAt" double precision not null)`,
    `alter table erasures add column checkpoints text not null default '[]'`,
    `create index erasures_by_conversation on erasures (conversation, at)`,
    `create index erasures_by_time on erasures (at)`,
    `alter table conversations add column epoch double precision not null default 0`,
    `update conversations set epoch = (select max(at) from erasures where conversation = conversations.key)
      where key in (select conversation from erasures)`,
    `alter table conversations add column "prunedAt" text not null default ''`,
    `alter table conversations add column "viewChanges" text not null default ''`,
    `alter table conversations add column "thinkingFrom" integer not null default 0`,
    `alter table conversations add column routing text not null default '{}'`,
    `alter table conversations add column slide text`,
    `alter table conversations add column mark text`,
    // Any number of conversations, of any number of tenants, may open alike. These lead straight to a tenant's newest.
    `create index conversations_by_head on conversations (head, tenant, "updatedAt")`,
    `create index conversations_by_mark on conversations (mark, tenant, "updatedAt") where mark is not null`,
    `create index entries_by_hash on entries (hash, tenant, "createdAt")`,
    `drop index checkpoints_by_hash`,
    `create index checkpoints_by_hash on checkpoints (hash, tenant)`,
    `drop index entries_by_conversation`,
    `create index entries_by_conversation on entries (conversation, position)`,
  ],
  "0003": [
    `alter table checkpoints add column core text`,
    `create index checkpoints_by_core on checkpoints (core, tenant) where core is not null`,
    `alter table conversations add column core text`,
    `create index conversations_by_core on conversations (core, tenant, "updatedAt") where core is not null`,
  ],
  "0004": [
    // By the cascade they go with their conversation, even where a replica of an earlier release erases it.
    `create table vectors (
      key text not null, tenant text not null, vector bytea not null,
      conversation text not null references conversations (key) on delete cascade, primary key (key, tenant))`,
    `create index vectors_by_conversation on vectors (conversation)`,
  ],
  "0005": [
    `alter table conversations add column title text`,
    `alter table conversations add column outline text not null default ''`,
    ...["model", "upstream", "degraded", "checkpoint", "parts"].map(
      (name) => `alter table turns add column ${name} text`,
    ),
    ...["retries", "observed", "input", "cached", "cacheWritten", "output"].map(
      (name) => `alter table turns add column "${name}" integer`,
    ),
    `alter table turns add column record bytea`,
    `drop index turns_by_conversation`,
    `create index turns_by_conversation on turns (conversation, at)`,
    `create table calls (
      conversation text not null references conversations (key) on delete cascade, at double precision not null,
      purpose text not null, model text not null, upstream text not null, folded text, failure text,
      input integer, cached integer, "cacheWritten" integer, output integer)`,
    `create index calls_by_conversation on calls (conversation, at)`,
    `create table preambles (key text not null, tenant text not null, body bytea not null, primary key (tenant, key))`,
    `create table preamble_uses (
      conversation text not null references conversations (key) on delete cascade, key text not null,
      tenant text not null, primary key (conversation, key))`,
    `create index preamble_uses_by_key on preamble_uses (tenant, key)`,
    // The id of its row in `words`. The index also lists those that have none yet, in order.
    `alter table entries add column indexed bigint`,
    `create index entries_by_indexed on entries (indexed, "createdAt", position) where content is not null`,
    {
      sqlite: [
        `create virtual table words using fts5 (terms, content='', contentless_delete=1, detail=none, tokenize=ascii)`,
        `create trigger words_erased after delete on entries when old.indexed is not null
          begin delete from words where rowid = old.indexed; end`,
      ],
      postgres: [
        `create table words (
          id bigint primary key, conversation text not null references conversations (key) on delete cascade,
          terms integer[] not null)`,
        `create sequence word_ids owned by words.id`,
        `create index words_by_conversation on words (conversation)`,
        `create index words_by_term on words using gin (terms)`,
      ],
    },
  ],
};

/** Lists those that have been applied. */
export const MIGRATIONS_TABLE = `create table if not exists kysely_migration (
  name varchar(255) not null primary key, "timestamp" varchar(255) not null)`;

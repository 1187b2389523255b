import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { sql } from "kysely";
import { Store } from "../src/store/store.js";
import { assistant, seeded, user } from "../test/support/histories.js";
import { beside, Client, median, printTable } from "./load.js";
import { startPleat } from "./targets.js";

const CONVERSATIONS = 20_000;
const random = seeded(1);
const below = (count: number) => Math.floor(random() * count);

/** Draws from a list by Zipf's law: the nth is drawn 1/n times as often as the first. */
function zipf(items: string[]) {
  let total = 0;
  const sums = items.map((_, rank) => (total += 1 / (rank + 1)));
  return () => {
    const drawn = random() * total;
    let [low, high] = [0, sums.length - 1];
    while (low < high) {
      const middle = (low + high) >> 1;
      if (sums[middle] < drawn) low = middle + 1;
      else high = middle;
    }
    return items[low];
  };
}

const COMMON = "the of and to a in is that it for you with on as this be are not or by".split(" ");
const letter = zipf([..."etaoinsrhldcumfpgwybvkxjz"]);
/** Rarer words are longer. */
const madeUp = (_, rank) => Array.from({ length: 2 + Math.log10(rank + 20) / 1.5 + below(6) }, letter).join("");
const WORDS = [...new Set([...COMMON, ...Array.from({ length: 100_000 }, madeUp)])];
const HAN = Array.from({ length: 3000 }, (_, n) => String.fromCodePoint(0x4e00 + n * 6));
const character = zipf(HAN);
const CHINESE_WORDS = Array.from({ length: 30_000 }, () => character() + character());
const [word, chineseWord] = [zipf(WORDS), zipf(CHINESE_WORDS)];

const english = (sentences) =>
  Array.from({ length: sentences }, () => `${Array.from({ length: 6 + below(18) }, word).join(" ")}.`).join(" ");
const chinese = (sentences) =>
  Array.from({ length: sentences }, () => `${Array.from({ length: 4 + below(12) }, chineseWord).join("")}。`).join("");

/** Ten messages with the reply. One conversation in ten is in Chinese. */
function conversation(n: number) {
  const text = n % 10 === 0 ? chinese : english;
  return Array.from({ length: 9 }, (_, at) => (at % 2 ? assistant(text(2 + below(16))) : user(text(1 + below(3)))));
}

async function fill(pleat, oldest: string) {
  let [made, bytes] = [0, 0];
  const store = async () => {
    while (made < CONVERSATIONS) {
      const messages = conversation(made);
      if (made++ === 0) messages[1].content += oldest;
      for (const { content } of messages) bytes += Buffer.byteLength(content);
      await new Client(pleat, messages.slice(0, -1)).say(messages.at(-1).content);
    }
  };
  await Promise.all(Array.from({ length: 8 }, store));
  return bytes;
}

async function indexed({ words }: Store) {
  while ((await words.pending("oldest", 1)).length > 0) await sleep(200);
}

/** Empties the index, as it is after an upgrade. */
async function emptyIndex(store: Store) {
  const empty = store.shared ? "truncate words" : "insert into words (words) values ('delete-all')";
  await store.db.transaction().execute(async (db) => {
    for (const statement of ["update entries set indexed = null", empty]) await sql.raw(statement).execute(db);
  });
  // As autovacuum would, but not in the middle of the timing.
  if (store.shared) await sql`vacuum full analyze entries`.execute(store.db);
}

async function indexBytes(store: Store) {
  const query = store.shared
    ? sql`select pg_total_relation_size('words') + pg_relation_size('entries_by_indexed') as bytes`
    : sql`select sum(pgsize) as bytes from dbstat where name like 'words%' or name = 'entries_by_indexed'`;
  return Number((await query.execute(store.db)).rows[0].bytes);
}

async function timed(pleat, query: string) {
  const started = performance.now();
  const path = `/pleat/search?q=${encodeURIComponent(query)}`;
  const { statusCode, body } = await pleat.pool.request({ method: "GET", path, headers: pleat.headers });
  const answer = await body.json();
  if (statusCode !== 200) throw new Error(answer.error.message);
  return { ...answer, ms: performance.now() - started };
}

/** One tenant has all the conversations. `BENCH_DATABASE_URL` names an empty PostgreSQL database to use. */
export async function search(upstream) {
  const databaseUrl = process.env.BENCH_DATABASE_URL;
  const pleat = await startPleat(upstream, "Pleat", databaseUrl ? ["--database-url", databaseUrl] : []);
  const [sentence, chineseSentence] = [english(1), chinese(1)];
  const bytes = await fill(pleat, ` A quokka. ${sentence} ${chineseSentence}`);
  const store = await Store.open({ dataDir: join(pleat.folder, "data"), databaseUrl });
  await emptyIndex(store);
  const [seconds, slowest] = await beside(pleat, async () => {
    const started = performance.now();
    await indexed(store);
    return (performance.now() - started) / 1000;
  });
  printTable(`Indexing ${CONVERSATIONS} conversations on ${databaseUrl ? "PostgreSQL" : "SQLite"}`, [
    ["Text, MB", "Time, s", "Slowest other request, ms", "Index bytes per byte of text"],
    [bytes / 1e6, seconds, slowest, (await indexBytes(store)) / bytes],
  ]);
  await store.close();

  const queries = {
    "A word in the oldest conversation only": "quokka",
    "A rare word": WORDS[20_000],
    "The commonest word": "the",
    "A sentence in the oldest conversation, in quotes": `"${sentence}"`,
    "A phrase of three common words": '"of the and"',
    "A phrase of common words that stands nowhere": '"to be or not to be"',
    "A phrase of the commonest words that stands nowhere": '"of and to of and to of and"',
    "One Chinese character": HAN[500],
    "A Chinese word": CHINESE_WORDS[5000],
    "A Chinese sentence in the oldest conversation": chineseSentence,
    "A word that stands nowhere": "qqqq",
  };
  const rows = [["Query", "Found", "Median, ms", "Slowest other request, ms", "Incomplete"]];
  for (const [name, query] of Object.entries(queries)) {
    const runs = [];
    const [, other] = await beside(pleat, async () => {
      for (let run = 0; run < 7; run++) runs.push(await timed(pleat, query));
    });
    const [{ data, has_more, incomplete }] = runs;
    const ms = median(runs.map((run) => run.ms));
    rows.push([name, `${data.length}${has_more ? "+" : ""}`, ms, other, incomplete ? "yes" : "no"]);
  }
  printTable("Searching them", rows);
  await pleat.stop();
}

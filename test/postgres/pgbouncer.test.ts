import { Kysely, Migrator, PostgresDialect, sql } from "kysely";
import pg from "pg";
import { describe, expect, onTestFinished, test } from "vitest";
import { MIGRATIONS } from "../../src/store/migrations.js";
import { Store } from "../../src/store/store.js";
import { ADMIN_TOKEN } from "../deployment/team.js";
import { signIn, signOut, statusFor } from "../deployment/visits.js";
import { storeContract } from "../store/contract.js";
import { eventually } from "../support/clock.js";
import { oversized } from "../support/folding.js";
import { user } from "../support/histories.js";
import { programNamed } from "../support/machine.js";
import { startPleat } from "../support/pleat.js";
import { startUpstream } from "../support/upstream.js";
import { behindBouncer } from "./bouncer.js";
import { sqlOn, useCluster } from "./cluster.js";

const cluster = useCluster();

/** Migrates as the first release does. */
function migrateAsReleased(databaseUrl: string) {
  const db = new Kysely({ dialect: new PostgresDialect({ pool: new pg.Pool({ connectionString: databaseUrl }) }) });
  const up = (db) => sql.raw(MIGRATIONS["0001"].join(";")).execute(db);
  const migrator = new Migrator({ db, provider: { getMigrations: async () => ({ "0001": { up } }) } });
  return migrator.migrateToLatest().finally(() => db.destroy());
}

describe.skipIf(!programNamed("pgbouncer"))("behind PgBouncer in transaction mode", () => {
  storeContract(async () => ({ databaseUrl: await behindBouncer(cluster.newDatabase()) }));

  test("replicas start together, share their work and their sessions, and leave no lock behind", async () => {
    const [upstream, direct] = [await startUpstream({ window: 16_000 }), cluster.newDatabase()];
    const [flags, env] = [{ databaseUrl: await behindBouncer(direct) }, { PLEAT_ADMIN_TOKEN: ADMIN_TOKEN }];
    const pleats = await Promise.all([1, 2, 3, 4].map(() => startPleat({ upstream, window: 16_000, flags, env })));
    for (const pleat of pleats)
      await eventually(async () => expect((await pleat.get("/readyz")).json.store).toBe("ok"));

    const answers = await Promise.all(pleats.map((pleat) => pleat.chat(oversized())));
    expect(answers.map(({ headers }) => headers["x-pleat-degraded"])).toEqual(Array(4).fill(undefined));
    expect(upstream.summaries()).toHaveLength(1);

    const stored = { "x-conversation-id": "one", "x-pleat-history": "stored" };
    await Promise.all(pleats.map((pleat, n) => pleat.chat([user(`Turn ${n}.`)], stored)));
    expect(upstream.turns().at(-1).body.messages).toHaveLength(7);
    expect((await pleats[1].request("DELETE", "/pleat/conversations/one")).json.deleted).toBe(true);

    const cookie = await signIn(pleats[0]);
    await signOut(pleats[1], cookie);
    expect(await statusFor(pleats[2], cookie)).toBe(401);
    await Promise.all(pleats.map((pleat) => pleat.close()));
    expect(await (await sqlOn(direct))("select from pg_locks where locktype = 'advisory'")).toEqual([]);
  });

  test("the first release's database is migrated past the lock that it left, and that release then refuses it", async () => {
    const direct = cluster.newDatabase();
    expect((await migrateAsReleased(direct)).error).toBeUndefined();
    const run = await sqlOn(direct);
    await run("insert into meta values ('secret', 'as before'); select pg_advisory_lock(3853314791062309107)");
    const store = await Store.open({ databaseUrl: await behindBouncer(direct) });
    onTestFinished(() => store.close());
    expect([store.secret, await store.signouts.has("none")]).toEqual(["as before", false]);
    await run("select pg_advisory_unlock_all()");
    expect((await migrateAsReleased(direct)).error.message).toContain("previously executed migration 0002");
  });

  test("a name that the pooler does not know is refused, and a database that is down behind it is waited for", async () => {
    const [upstream, databaseUrl] = [await startUpstream(), await behindBouncer(cluster.newDatabase())];
    await expect(Store.open({ databaseUrl: `${databaseUrl}x` }, true)).rejects.toThrow("no such database");
    const stranger = databaseUrl.replace("pleat@", "nobody@");
    await expect(Store.open({ databaseUrl: stranger }, true)).rejects.toThrow("authentication failed");
    cluster.stop();
    const pleat = await startPleat({ upstream, flags: { databaseUrl } }).finally(cluster.start);
    await eventually(async () => expect((await pleat.chat([user("Hi.")])).action).toBe("none"), 500);
  });
});

import type { Database, Tables } from "./schema.js";

/** Dashboard sessions that were ended before their cookie expires. */
export class Signouts {
  constructor(private readonly db: Database) {}

  /** Also clears away those whose cookie has expired. */
  async add(session: Tables["signouts"]): Promise<void> {
    await this.db.deleteFrom("signouts").where("expiresAt", "<", Date.now()).execute();
    await this.db
      .insertInto("signouts")
      .values(session)
      .onConflict((conflict) => conflict.doNothing())
      .execute();
  }

  async has(id: string): Promise<boolean> {
    return (await this.db.selectFrom("signouts").select("id").where("id", "=", id).executeTakeFirst()) !== undefined;
  }
}

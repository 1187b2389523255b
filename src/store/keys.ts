import { randomBytes } from "node:crypto";
import { hashOfKey, KEY_PREFIX } from "../tenants.js";
import type { Database, KeyRow } from "./schema.js";

export type KeyInfo = Omit<KeyRow, "hash">;

export class Keys {
  constructor(private readonly db: Database) {}

  /** The only time that the key itself is seen. */
  async create(tenant: string): Promise<KeyInfo & { key: string }> {
    const key = KEY_PREFIX + randomBytes(32).toString("base64url");
    const info = { id: `key_${randomBytes(5).toString("hex")}`, tenant, createdAt: Date.now(), revokedAt: null };
    await this.db
      .insertInto("keys")
      .values({ ...info, hash: hashOfKey(key) })
      .execute();
    return { ...info, key };
  }

  list(): Promise<KeyInfo[]> {
    return this.db.selectFrom("keys").select(["id", "tenant", "createdAt", "revokedAt"]).orderBy("createdAt").execute();
  }

  /** Says whether there is such a key. */
  async revoke(id: string): Promise<boolean> {
    const result = await this.db
      .updateTable("keys")
      .set((row) => ({ revokedAt: row.fn.coalesce("revokedAt", row.val(Date.now())) }))
      .where("id", "=", id)
      .executeTakeFirst();
    return result.numUpdatedRows > 0n;
  }

  /** The tenant of a key in force, by the key's hash. */
  async tenantOf(keyHash: string): Promise<string | undefined> {
    const row = await this.db
      .selectFrom("keys")
      .select("tenant")
      .where("hash", "=", keyHash)
      .where("revokedAt", "is", null)
      .executeTakeFirst();
    return row?.tenant;
  }
}

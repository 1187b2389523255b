import { randomBytes } from "node:crypto";
import { troubleIn } from "./failure.js";
import type { Database } from "./schema.js";

/** A nearly full disk takes a small write and refuses a turn. So one that was full must show this much room. */
const ROOM_BYTES = 256 * 1024;
const DOUBT_MS = 5000;

/** Finds out whether the store takes writes. */
export class WriteProbe {
  /** The latest write that found no room, unless one has found room since. */
  #refused: { error: unknown; at: number } | undefined;

  constructor(private readonly db: Database) {}

  /** Takes note of how a real write ends. */
  async follow<T>(write: Promise<T>): Promise<T> {
    try {
      const result = await write;
      this.#refused = undefined;
      return result;
    } catch (error) {
      if (troubleIn(error) === "full") this.#refused = { error, at: Date.now() };
      throw error;
    }
  }

  /** Fails as a turn's write would. */
  async check(): Promise<void> {
    if (this.#refused && Date.now() < this.#refused.at + DOUBT_MS) throw this.#refused.error;
    // Random, since a database skips or compresses what it can.
    const value = randomBytes(this.#refused ? ROOM_BYTES / 2 : 8).toString("hex");
    const upsert = this.db.insertInto("meta").values({ name: "probe", value });
    await this.follow(upsert.onConflict((conflict) => conflict.column("name").doUpdateSet({ value })).execute());
  }
}

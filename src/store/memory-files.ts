import { hash } from "node:crypto";
import { appendFile, mkdir, readdir, rm, stat } from "node:fs/promises";
import { join } from "node:path";
import { isProvisional } from "../tenants.js";

type Owner = { tenant: string; key: string };

/** Hex, so that no name depends on case, and no user's text becomes a path. */
const folderName = (text: string) => hash("sha256", text, "hex").slice(0, 24);

/** The memory flush's notes, as dated Markdown files apart per tenant and conversation. */
export class MemoryFiles {
  constructor(
    private readonly dataDir: string,
    private readonly timeZone: string | undefined,
  ) {}

  folder({ tenant, key }: Owner): string {
    return join(this.dataDir, "memory", folderName(tenant), folderName(key));
  }

  /** As `YYYY-MM-DD`, which is how Sweden writes dates. */
  today(): string {
    return new Date().toLocaleDateString("sv-SE", { timeZone: this.timeZone });
  }

  async append(owner: Owner, notes: readonly string[]): Promise<void> {
    // No erasure would find such a file. The checkpoint has the notes too.
    if (isProvisional(owner.tenant)) return;
    await mkdir(this.folder(owner), { recursive: true, mode: 0o700 });
    await appendFile(join(this.folder(owner), `${this.today()}.md`), notes.map((note) => `- ${note}\n`).join(""), {
      mode: 0o600,
    });
  }

  remove(owner: Owner): Promise<void> {
    return rm(this.folder(owner), { recursive: true, force: true });
  }

  /** For an id that has been used again since its conversation was erased. A file that has notes of both goes too. */
  async removeOlderThan(owner: Owner, time: number): Promise<void> {
    for (const name of await readdir(this.folder(owner)).catch(() => [])) {
      const file = join(this.folder(owner), name);
      const { birthtimeMs, mtimeMs } = await stat(file);
      if (Math.min(birthtimeMs || mtimeMs, mtimeMs) < time) await rm(file, { force: true });
    }
  }
}

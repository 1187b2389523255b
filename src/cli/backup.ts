import { writeFile } from "node:fs/promises";
import { resolve } from "node:path";
import { Archive } from "../archive/archive.js";
import { loadSettings } from "../config/load.js";
import { causeOf, InputError, whyUnreadable } from "../errors.js";
import type { Options } from "./options.js";

export function backup(file: string, options: Options): Promise<void> {
  const settings = loadSettings({ flags: options });
  return Archive.use(settings, async (archive) => {
    if (settings.databaseUrl) throw new InputError("This command copies SQLite. Back PostgreSQL up with pg_dump.");
    // Made first, so that the copy is never readable by others.
    await writeFile(file, "", { mode: 0o600, flag: "wx" }).catch((error: unknown) => {
      throw new InputError(
        `${file} cannot be written: ${causeOf(error) === "EEXIST" ? "it exists" : whyUnreadable(error)}.`,
      );
    });
    await archive.copyTo(resolve(file));
    console.log(`Copied the store to ${file}. To restore it, put it in an empty data folder as pleat.db.`);
  });
}

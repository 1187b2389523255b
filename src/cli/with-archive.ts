import { Archive } from "../archive/archive.js";
import { loadSettings } from "../config/load.js";
import type { Options } from "./options.js";

export function withArchive(flags: Options, run: (archive: Archive) => Promise<void>): Promise<void> {
  return Archive.use(loadSettings({ flags }), run);
}

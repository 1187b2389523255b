import { existsSync, readdirSync, statSync } from "node:fs";
import { basename, extname, join, resolve } from "node:path";
import { ConfigError } from "../config/error.js";
import { readJson5 } from "../config/file.js";
import { asList, asObject, asText } from "../json/values.js";

export interface Candidate {
  file: string;
  /** From the manifest. Without one the module may name itself, and else its file or folder does. */
  declaredId: string | undefined;
  name: string;
}

const EXTENSIONS = [".js", ".mjs", ".cjs", ".ts", ".mts"];

/** The plugins at one of `plugins.load.paths`: a file, a plugin's folder, or a folder of those. */
export function pluginsAt(path: string): Candidate[] {
  if (!existsSync(path)) throw new ConfigError(`plugins.load.paths names ${path}, which does not exist.`);
  const own = pluginIn(path);
  const found =
    own.length > 0 || !statSync(path).isDirectory()
      ? own
      : readdirSync(path)
          .sort()
          .flatMap((name) => pluginIn(join(path, name)));
  if (found.length > 0) return found;
  throw new ConfigError(
    `plugins.load.paths names ${path}, which holds no plugin: no module, index file or package.json entry.`,
  );
}

function pluginIn(path: string): Candidate[] {
  if (!statSync(path).isDirectory()) {
    const isModule = EXTENSIONS.includes(extname(path)) && !path.endsWith(".d.ts");
    return isModule ? [{ file: path, declaredId: undefined, name: basename(path, extname(path)) }] : [];
  }
  const read = (name: string) => asObject(existsSync(join(path, name)) ? readJson5(join(path, name)) : undefined);
  const { openclaw, main } = read("package.json");
  const listed = asList(asObject(openclaw).extensions).map(asText);
  const usual = [asText(main), ...EXTENSIONS.map((extension) => `index${extension}`)].filter(
    (name) => name && existsSync(join(path, name)),
  );
  const declaredId = asText(read("openclaw.plugin.json").id) || undefined;
  return (listed.length > 0 ? listed : usual.slice(0, 1)).map((name) => ({
    file: resolve(path, name),
    declaredId,
    name: basename(path),
  }));
}

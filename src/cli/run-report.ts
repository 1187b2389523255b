import { existsSync, realpathSync } from "node:fs";
import { homedir } from "node:os";
import { delimiter, join } from "node:path";
import type { Settings } from "../config/settings.js";
import type { Tally } from "../run/tally.js";
import type { Options } from "./options.js";
import { figure } from "./table.js";

const counted = (count: number, noun: string) => `${figure(count)} ${noun}${count === 1 ? "" : "s"}`;
const quoted = (word: string) => (/^[\w@%+=:,./-]+$/.test(word) ? word : `'${word.replaceAll("'", "'\\''")}'`);

/** What `pleat run` says once the program has ended. */
export async function closingLines(tally: Tally, settings: Settings, flags: Options, logPath: string) {
  if (tally.requests === 0)
    return ["Warning: no request came. Either the program called no model, or it took its address from elsewhere."];
  const spent = await tally.summaryTokens();
  const saved = `${counted(Math.max(0, tally.tokensNotSent), "token")} saved`;
  const cost = spent > 0 ? `, ${figure(spent)} spent on summaries` : "";
  return [
    `${counted(tally.turns, "turn")}, ${counted(tally.compactions, "compaction")}, ${saved}${cost}.`,
    ...warnings(tally, logPath).map((warning) => `Warning: ${warning}`),
    `For the dashboard, run: ${dashboardCommand(settings, flags)}`,
  ];
}

function warnings({ uncompacted, ownCompaction, digested, keysWithheld }: Tally, logPath: string): string[] {
  const lines = [...uncompacted].map(([route, count]) => `${counted(count, "request")} went uncompacted: ${route}.`);
  if (ownCompaction.seen) lines.push("the app compacted by itself, and Pleat cannot bring back what it dropped.");
  if (digested > 0)
    lines.push(
      `${counted(digested, "turn")} ran on a digest, since no summary was to be had (see ${logPath}). ` +
        "A subscription's login may refuse summary calls: agents.defaults.compaction.model can name another model.",
    );
  for (const host of keysWithheld) lines.push(`the app's key for ${host} was not sent to --upstream.`);
  return lines;
}

/** It works from any folder, and beside a Pleat on the usual port. */
function dashboardCommand({ dataDir, databaseUrl, file }: Settings, flags: Options): string {
  const moved = dataDir !== join(homedir(), ".pleat") || file || process.env.PLEAT_DATA_DIR;
  const words = [...ownCommand(), "serve", "--port", "0", ...(moved ? ["--data-dir", dataDir] : [])];
  if (databaseUrl && file) words.push("--config", file);
  // The URL may hold a password.
  return words.map(quoted).join(" ") + (flags.databaseUrl ? " --database-url URL" : "");
}

/** npm puts a project's commands on PATH only for as long as it runs one. */
function ownCommand(): string[] {
  const script = realpathSync(process.argv[1] ?? "");
  const folders = (process.env.PATH ?? "").split(delimiter).filter((folder) => !folder.includes("node_modules"));
  const found = folders.map((folder) => join(folder, "pleat")).find(existsSync);
  return found && realpathSync(found) === script ? ["pleat"] : [process.execPath, script];
}

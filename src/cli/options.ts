import type { Command } from "commander";
import type { Flags } from "../config/load.js";

/** Commander hands each action the flags by these names. */
export type Options = Flags & { json?: boolean };

export function withStoreOptions(command: Command): Command {
  return command
    .option("--config <file>", "the config file (default: ./openclaw.json, if there is one)")
    .option("--data-dir <dir>", "where the SQLite store and memory files live (default: ~/.pleat)")
    .option("--database-url <url>", "use this PostgreSQL database for the store");
}

export function withUpstreamOptions(command: Command): Command {
  return command
    .option(
      "--upstream <url>",
      "the provider's base URL, such as http://localhost:11434/v1 (default: each format's own)",
    )
    .option("--context-window <tokens>", "the model's window, where Pleat should not find it by itself")
    .option("--context-budget <tokens>", "fold as if the window were this small, to spend less");
}

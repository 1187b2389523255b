#!/usr/bin/env node
import { createRequire } from "node:module";
import { Command, InvalidArgumentError } from "commander";
import { ApiError, causeOf, InputError } from "../errors.js";
import { withStoreOptions, withUpstreamOptions } from "./options.js";
import { printable } from "./table.js";

const JSON_FLAG = ["--json", "print JSON"] as const;

function positive(text: string): number {
  if (!/^[1-9]\d{0,8}$/.test(text)) throw new InvalidArgumentError("It must be a whole number above 0.");
  return Number(text);
}

/** An action whose module is imported only when it runs, so that no command waits for another's. */
const from =
  <Name extends string>(load: () => Promise<Record<NoInfer<Name>, (...args: never[]) => Promise<void>>>, name: Name) =>
  async (...args: unknown[]) =>
    (await load())[name](...(args as never[]));
const conversations = () => import("./conversations.js");
const keys = () => import("./keys.js");

const program = new Command("pleat")
  .description("An OpenAI-compatible proxy that folds long conversations.")
  .version(createRequire(import.meta.url)("#package").version)
  .enablePositionalOptions()
  .showHelpAfterError("(--help lists the options)");

withUpstreamOptions(withStoreOptions(program.command("serve")))
  .description("run the proxy")
  .option("--host <address>", "the address to listen on (default: 127.0.0.1)")
  .option("--port <number>", "the port to listen on (default: 8787)")
  .option("--verbose", "announce each compaction in the reply")
  .action(from(() => import("./serve.js"), "serve"));

withUpstreamOptions(withStoreOptions(program.command("run <program> [arguments...]")))
  .description("run a program, such as a coding agent, with Pleat in front of its model")
  .option("--no-mcp", "do not give a coding agent the tools that look up folded messages")
  .passThroughOptions()
  .action(async (name, args, options) => (await import("./run.js")).run([name, ...args], options));

program
  .command("demo")
  .description("watch a long conversation fold, with no key, model or network")
  .option("--dashboard", "stay up afterwards, with the conversation in the dashboard")
  .option("--port <number>", "the dashboard's port (default: a free one)")
  .action(from(() => import("./demo.js"), "demo"));

program
  .command("replay <file>")
  .description("play a saved conversation through Pleat, and score it")
  .option("--config <file>", "the config file (default: ./openclaw.json, if there is one)")
  .option("--context-window <tokens>", "the window to play it in (default: 32768)")
  .option("--context-budget <tokens>", "fold as if the window were this small")
  .option("--sweep", "show cost and retention at several budgets, beside none")
  .option("--budgets <list>", "sweep these budgets, such as 16000,32000")
  .option(
    "--upstream <url>",
    "have a real model write the summaries and answer the file's questions; its key is PLEAT_API_KEY",
  )
  .option("--model <name>", "that model, and the one whose prices count (default: the file's)")
  .option("--questions <count>", "ask only this many of the file's questions", positive)
  .option("--mock-summaries", "leave the summaries empty, so that the model only answers")
  .option(...JSON_FLAG)
  .action(from(() => import("./replay.js"), "replayFile"));

withUpstreamOptions(withStoreOptions(program.command("doctor")))
  .description("show the effective settings, each model's window, and whether the upstreams answer")
  .option("--model <name...>", "look at these models too")
  .option(...JSON_FLAG)
  .action(from(() => import("./doctor.js"), "doctor"));

withStoreOptions(program.command("mcp"))
  .description("serve MCP over stdio, with tools for a model to look up what was folded")
  .option("--tenant <tenant>", "read only this tenant's conversations")
  .action(from(() => import("./mcp.js"), "mcp"));

withStoreOptions(program.command("backup <file>"))
  .description("copy the SQLite store, also while it is in use")
  .action(from(() => import("./backup.js"), "backup"));

const stored = program.command("conversations").description("look at, move and erase stored conversations");
const onStored = (usage: string, description: string, json: string = JSON_FLAG[1]) =>
  withStoreOptions(stored.command(usage).description(description))
    .option("--tenant <tenant>", "a tenant's name, or a tenant as listed")
    .option("--json", json);

onStored("list", "list them, newest first")
  .option("--limit <count>", "at most this many", positive)
  .action(from(conversations, "list"));
onStored("show <id>", "show one, with its checkpoints")
  .option("--turn <number>", "print only the request that this turn sent upstream, counting from 1")
  .action(from(conversations, "showOne"));
onStored("search <words...>", "find the messages that hold all of these words")
  .option("--id <id>", "in this conversation only")
  .option("--limit <count>", "at most this many (default: 50)", positive)
  .action(from(conversations, "search"));
onStored("export <id>", "write one as an OpenClaw session", "write OpenAI messages in place of a session")
  .option("--at <checkpoint>", "only the messages to resume from: a checkpoint's id, a successor's, or `latest`")
  .option("-o, --output <file>", "write to this file")
  .action(from(conversations, "exportOne"));
onStored("import <file>", "store an OpenClaw session or OpenAI messages; - is standard input")
  .option("--id <id>", "the id to give it (default: the file's)")
  .action(from(conversations, "importFile"));
onStored("branch <id> [checkpoint]", "start a new conversation from a checkpoint")
  .option("--at <checkpoint>", "the checkpoint (default: the latest)")
  .option("--id <id>", "the id to give it")
  .action(from(conversations, "branch"));
onStored("delete <id>", "erase one, with its checkpoints and memory files")
  .option("--successors", "also erase what /new started under this id")
  .action(from(conversations, "erase"));

const issued = program.command("keys").description("issue and revoke Pleat keys");
const onKeys = (usage: string, description: string) =>
  withStoreOptions(issued.command(usage).description(description)).option(...JSON_FLAG);

onKeys("create", "make a key and show it once")
  .requiredOption("--tenant <name>", "whose it is")
  .action(from(keys, "create"));
onKeys("list", "list them, without the keys themselves").action(from(keys, "list"));
onKeys("revoke <id>", "stop a key from working").action(from(keys, "revoke"));

// A reader such as `head` may leave before the output ends.
process.stdout.on("error", (error) => {
  if (causeOf(error) !== "EPIPE") throw error;
});

try {
  await program.parseAsync();
} catch (error) {
  if (!(error instanceof InputError || error instanceof ApiError)) throw error;
  console.error(`pleat: ${printable(error.message)}`);
  process.exitCode = 1;
}

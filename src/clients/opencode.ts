import { asList } from "../json/values.js";
import type { Client } from "./client.js";
import { type Changes, goesRound, type Start } from "./launch.js";

const PLUGIN = new URL("./inside/opencode-plugin.js", import.meta.url).href;

/** The config in this variable is laid over the user's files, and its plugins are added to theirs. */
function changes({ args, env, read, write }: Start): Changes {
  if (args.includes("--pure") || /^(?:1|true)$/i.test(env.OPENCODE_PURE ?? ""))
    return goesRound("opencode", "in its pure mode it does not load Pleat's plugin");
  const given = read(write("given.json", env.OPENCODE_CONFIG_CONTENT ?? ""));
  return { env: { OPENCODE_CONFIG_CONTENT: JSON.stringify({ ...given, plugin: [...asList(given.plugin), PLUGIN] }) } };
}

export const opencode: Client = {
  idHeaders: ["x-session-affinity"],
  frames: [
    {
      origin: "instruction",
      opens: /^<system-reminder>\s*(?:# Plan Mode|Your operational mode has changed)/,
      closes: /<\/system-reminder>/,
      kind: "mode",
    },
    { origin: "instruction", opens: /^The plan at .{1,400} has been approved/, kind: "mode" },
    {
      origin: "person",
      opens: /^<system-reminder>\s*The user sent the following message:/,
      closes: /<\/system-reminder>/,
      words: /^[^:]*:([\s\S]*)Please address this message/,
    },
    { origin: "quotation", opens: /^(?:Called the Read tool with the following input:|<path>[^\n]*<\/path>\n)/ },
    { origin: "tool", opens: /^(?:Attached media from tool result:|<task id="[^"]*" state=")/ },
    {
      origin: "scaffolding",
      opens:
        /^(?:The following tool was executed by the user|Summarize the task tool output above|What did we do so far\?$|Continue if you have next steps, or stop)/,
      use: "once",
    },
  ],
  launch: { programs: ["opencode", "opencode-ai"], changes },
};

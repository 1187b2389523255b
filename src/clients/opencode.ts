import type { Client } from "./client.js";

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
};

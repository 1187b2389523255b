import { type Client, tags } from "./client.js";

const within = (name: string) => String.raw`(?:[\s\S]*?<user-${name}>([\s\S]*?)(?:</user-${name}>|$))?`;

/** Pleat's own header and record, and conventions that many apps share. */
export const generic: Client = {
  idHeaders: ["x-conversation-id", "x-session-id", "x-thread-id"],
  frames: [
    { origin: "scaffolding", opens: "system-reminder", use: "several" },
    ...tags("tool", "tool_response tool_result tool_output function_result function_results"),
    ...tags("quotation", "source document documents file_content"),
    {
      origin: "tool",
      opens: /^OBSERVATION:/,
    },
    { origin: "tool", opens: /^Tool (?:result|output|response)(?: (?:for|from|of) [^\n:]{1,120})? ?[:([\n]/i },
    // Pleat's own text comes back from an export, or among the messages that a provider's compaction retained.
    {
      origin: "assistant",
      opens: /^<conversation-record>/,
      trails: true,
      closes: /<\/conversation-record>(?:\n\n[^\n]*\n<\w+-request>[\s\S]*?<\/\w+-request>)?/,
      words: new RegExp(`^${["task", "rules", "request"].map(within).join("")}`),
    },
    { origin: "assistant", opens: "recalled" },
    {
      origin: "scaffolding",
      opens: /^The app sent these with earlier messages, oldest first:/,
      closes: /:/,
      use: "once",
    },
  ],
};

import { type Client, tags } from "./client.js";

/** Pleat's own header and record, and conventions that many apps share. */
export const generic: Client = {
  idHeaders: ["x-conversation-id", "x-session-id", "x-thread-id"],
  frames: [
    { origin: "scaffolding", opens: "system-reminder", use: "several" },
    ...tags("tool", "tool_response tool_result tool_output function_result function_results"),
    ...tags("quotation", "source document documents file_content"),
    { origin: "tool", opens: /^(?:OBSERVATION:|Tool (?:result|output|response)\b)/i },
    // A conversation that was exported at a checkpoint goes on from that record.
    {
      origin: "assistant",
      opens: /^<conversation-record>/,
      closes: /<\/conversation-record>/,
      words: /^(?:[^<]*<user-task>([^<]*))?(?:[\s\S]*<user-rules>([^<]*))?/,
    },
  ],
};

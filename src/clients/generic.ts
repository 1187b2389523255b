import type { Client } from "./client.js";

/** Pleat's own header, and conventions that many apps share. */
export const generic: Client = {
  idHeaders: ["x-conversation-id", "x-session-id", "x-thread-id"],
  // biome-ignore format: a list of fields reads better in rows
  frames: {
    tool_response: "tool", tool_result: "tool", tool_output: "tool", function_result: "tool", function_results: "tool",
    context: "quotation", source: "quotation", document: "quotation", documents: "quotation", file_content: "quotation",
  },
  toolResult: /^\s*(?:OBSERVATION:|Tool (?:result|output|response)\b)/i,
};

import type { Client } from "./client.js";

export const pi: Client = {
  frames: [
    { origin: "tool", opens: /^(?:Attached image\(s\) from tool result:|Ran `[^\n]*`\n(?:```|\(no output\)))/ },
    { origin: "quotation", opens: /^<file name="/, closes: /<\/file>/ },
    {
      origin: "assistant",
      opens: /^(?:The conversation history before this point was compacted|The following is a summary of a branch)/,
    },
  ],
};

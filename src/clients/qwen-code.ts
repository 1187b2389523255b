import type { Client } from "./client.js";

export const qwenCode: Client = {
  frames: [
    { origin: "scaffolding", opens: /^This is the [\w ]{1,30}\. We are setting up the context for our chat/ },
    {
      origin: "instruction",
      opens: /^<system-reminder>[^<]{0,200}Plan mode is (?:no longer )?active/,
      closes: /<\/system-reminder>/,
      kind: "mode",
    },
    {
      origin: "scaffolding",
      opens: /^(?:Output token limit hit\.|The connection dropped mid-response\.)/,
      use: "once",
    },
    { origin: "quotation", opens: /^--- Content from referenced files ---/, closes: /--- End of content ---/ },
    { origin: "person", opens: /^\[User message received during tool execution\]:/, words: /^[^:]*:([\s\S]*)/ },
    { origin: "tool", opens: /^(?:I ran the following shell command:|\(attached media from previous tool call\))/ },
    { origin: "tool", opens: /^(?:The following files were recently accessed before|Recently accessed file \(full)/ },
    { origin: "assistant", opens: /^<state_snapshot>/ },
  ],
};

import type { Client } from "./client.js";

export const openWebUi: Client = {
  idHeaders: ["x-openwebui-chat-id"],
  frames: [
    // Retrieved passages. Older templates repeat the question, which may be its only copy.
    {
      origin: "scaffolding",
      opens: /^### Task:\s+Respond to the user query using the provided context/,
      closes: /^[\s\S]*<\/context>(?:\s*<user_query>[\s\S]*<\/user_query>(?=\s*\S))?/,
    },
    { origin: "scaffolding", opens: /^#### (?:Code Interpreter|Tools Available)\s/, trails: true },
    { origin: "tool", opens: /^Here are the images from the tool results above\./ },
  ],
};

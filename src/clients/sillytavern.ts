import type { Client } from "./client.js";

/** Its author's notes and lore have no mark, and are known by their role or by moving with the end. */
export const sillyTavern: Client = {
  frames: [
    {
      origin: "scaffolding",
      opens: /^\[(?:Start a new (?:group )?chat\b[^\]]*|Example Chat)\]/i,
      closes: /\]/,
      use: "once",
    },
    {
      origin: "scaffolding",
      opens:
        /^\[(?:Continue your last message|Write the next reply only as|Write your next reply from the point of view)\b/,
      trails: true,
      use: "once",
    },
    { origin: "scaffolding", opens: /^\[Summary: /, closes: /\](?=\n\n|\s*$)/ },
  ],
};

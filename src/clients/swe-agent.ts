import type { Client } from "./client.js";

export const sweAgent: Client = {
  frames: [{ origin: "scaffolding", opens: /^Here is a demonstration of how to correctly accomplish/, use: "once" }],
};

import { createParser } from "eventsource-parser";
import type { Framing } from "./dialect.js";

/** Server-sent events. */
export const sse: Framing = {
  contentType: "text/event-stream",
  parser: (onEvent, onComment) => createParser({ onEvent, onComment }),
  frame: ({ event, data }) => `${event ? `event: ${event}\n` : ""}data: ${data.replaceAll("\n", "\ndata: ")}\n\n`,
  comment: (text) => `: ${text}\n\n`,
};

import type { Framing } from "./dialect.js";

/** One JSON document a line. */
export const ndjson: Framing = {
  contentType: "application/x-ndjson",
  passesForJson: true,
  parser(onFrame) {
    let open = "";
    return {
      feed(text) {
        const [first = "", ...rest] = text.split("\n");
        const lines = [open + first, ...rest];
        open = lines.pop() ?? "";
        for (const line of lines) if (line.trim() !== "") onFrame({ data: line.trim() });
      },
    };
  },
  frame: ({ data }) => `${data}\n`,
  // Clients parse a blank line and fail. A space only becomes the start of the next one.
  comment: () => " ",
};

// A promise about valid histories is only tested by histories that are valid, and that hold the shapes meant.
import fc from "fast-check";
import { expect, test } from "vitest";
import { bodyIn, DIALECTS } from "./dialects.js";
import { repliesIn, turns, turnsIn } from "./generated.js";
import { messagesProtocol } from "./messages-protocol.js";
import { SERVER_TOOLS, withMarks } from "./messages-shapes.js";

test("generated Messages requests are valid before Pleat sees them, and reach every kind of block", () => {
  const request = { path: "", headers: { ...DIALECTS.messages.headers(""), "anthropic-beta": "compact-2026-01-12" } };
  const kinds = new Set();
  for (const generated of fc.sample(turns, { seed: 1, numRuns: 8 })) {
    const items = turnsIn("messages", generated).flat();
    for (const at of repliesIn("messages", items)) {
      const body = withMarks({ ...bodyIn("messages", []), tools: SERVER_TOOLS, messages: items.slice(0, at) }, at);
      expect(messagesProtocol.fault(body, {}, request)).toBeUndefined();
    }
    for (const [, kind] of JSON.stringify(items).matchAll(/"(?:type|role)":"(\w+)"/g)) kinds.add(kind);
  }
  const wanted = [
    "system",
    "image",
    "document",
    "thinking",
    "redacted_thinking",
    "server_tool_use",
    "compaction",
    "novel",
  ];
  expect([...kinds]).toEqual(expect.arrayContaining(wanted));
});

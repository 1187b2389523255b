import { readFileSync } from "node:fs";
import { expect, test } from "vitest";
import { z } from "zod";
import { classify } from "../../src/upstream/failure/classify.js";

const row = z.object({
  id: z.string(),
  status: z.number(),
  body: z.string(),
  kind: z.string(),
  limit: z.number().nullish(),
});
const rows = readFileSync(new URL("../../../shared/data/provider-errors.jsonl", import.meta.url), "utf8")
  .trim()
  .split("\n")
  .map((line) => row.parse(JSON.parse(line)));

test.each(rows)("$id is $kind, with the limit that it states", ({ id, status, body, kind, limit }) => {
  const failure = classify(status, /^data: (.*)$/m.exec(body)?.[1] ?? body);

  expect(failure.kind).toBe(kind);
  expect("limit" in failure ? failure.limit : undefined).toBe(limit ?? undefined);
  if (id.endsWith("-bytes")) expect(failure).toMatchObject({ unit: "size" });
  if (id.endsWith("-sum")) expect(failure).toMatchObject({ unit: "tokens", countsOutput: true });
});

// Maps turns and calls to their rows.
import { type OwnCall, type TurnFacts, type TurnFigures, type Usage, WINDOW_PARTS } from "../history/turn-record.js";
import { storedName } from "./codec.js";
import type { Tables, UsageColumns } from "./schema.js";

// biome-ignore format: a list of fields reads better in rows
export const TURN_COLUMNS = [
  "at", "action", "length", "generation", "received", "sent", "window", "cacheable", "cacheableUnchanged", "model",
  "upstream", "degraded", "retries", "checkpoint", "parts", "observed", "input", "cached", "cacheWritten", "output",
] as const;

type TurnRow = Pick<Tables["turns"], (typeof TURN_COLUMNS)[number]>;
type CallRow = Omit<Tables["calls"], "conversation">;

/** An upstream may report any number, and the column takes only some. */
const storedCount = (tokens: number | undefined) =>
  tokens === undefined ? null : Math.min(Math.round(tokens), 2 ** 31 - 1);

function encodeUsage({ input, cached, cacheWritten, output }: Partial<Usage> = {}): UsageColumns {
  return {
    input: storedCount(input),
    cached: storedCount(cached),
    cacheWritten: storedCount(cacheWritten),
    output: storedCount(output),
  };
}

function decodeUsage({ input, cached, cacheWritten, output }: UsageColumns): Usage {
  return {
    input: input ?? undefined,
    cached: cached ?? undefined,
    cacheWritten: cacheWritten ?? undefined,
    output: output ?? undefined,
  };
}

export function encodeTurn({ facts, ...figures }: TurnFigures): TurnRow {
  return {
    model: facts ? storedName(facts.model) : null,
    upstream: facts?.upstream ?? null,
    degraded: facts?.degradations.join() || null,
    retries: facts?.retries ?? null,
    checkpoint: facts?.checkpoint ?? null,
    parts: facts ? WINDOW_PARTS.map((part) => facts.parts[part]).join() : null,
    observed: facts?.observed ? 1 : null,
    ...figures,
    ...encodeUsage(facts?.usage),
  };
}

export function decodeTurn(row: TurnRow): TurnFigures {
  const { at, action, length, generation, received, sent, window, cacheable, cacheableUnchanged } = row;
  return { at, action, length, generation, received, sent, window, cacheable, cacheableUnchanged, facts: factsIn(row) };
}

function factsIn(row: TurnRow): TurnFacts | undefined {
  if (row.model === null) return undefined;
  const [system = 0, tools = 0, instructions = 0, checkpoint = 0, quotes = 0, tail = 0] = `${row.parts}`
    .split(",")
    .map(Number);
  return {
    model: row.model,
    upstream: row.upstream ?? "",
    degradations: row.degraded?.split(",") ?? [],
    retries: row.retries ?? 0,
    checkpoint: row.checkpoint ?? undefined,
    parts: { system, tools, instructions, checkpoint, quotes, tail },
    usage: decodeUsage(row),
    observed: row.observed === 1,
  };
}

export function encodeCall({ at, purpose, model, upstream, folded, failure, usage }: OwnCall): CallRow {
  const facts = { at, purpose, model: storedName(model), upstream, folded: folded ?? null, failure: failure ?? null };
  return { ...facts, ...encodeUsage(usage) };
}

export function decodeCall(row: CallRow): OwnCall {
  const { at, purpose, model, upstream, folded, failure } = row;
  return {
    at,
    purpose,
    model,
    upstream,
    folded: folded ?? undefined,
    failure: failure ?? undefined,
    usage: decodeUsage(row),
  };
}

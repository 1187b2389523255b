import { z } from "zod";
import type { Probe } from "./provider.js";

/** Loading a model reads all its weights from disk, and may wait for a running request to end. */
export const LOAD_TIMEOUT_MS = 300_000;

/** A token count. Servers write "unknown" as null, 0 or -1, which must not spoil the rest of the answer. */
export const count = z.int().positive().optional().catch(undefined);

/** The entries of a list that have the expected shape. */
export const listOf = <T>(entry: z.ZodType<T>) =>
  z.array(z.unknown()).transform((items) => items.flatMap((item) => entry.safeParse(item).data ?? []));

/** Asks the upstream, and takes an answer of another shape for no answer. */
export async function ask<T>(probe: Probe, shape: z.ZodType<T>, ...request: Parameters<Probe>): Promise<T | undefined> {
  return shape.safeParse(await probe(...request)).data;
}

/** The smallest of the figures that are known. */
export function smallest(figures: readonly (number | undefined)[]): number | undefined {
  const known = figures.filter((figure) => figure !== undefined);
  return known.length > 0 ? known.reduce((a, b) => Math.min(a, b)) : undefined;
}

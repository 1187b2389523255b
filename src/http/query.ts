import type { Context } from "hono";
import { ApiError } from "../errors.js";

export function flag(c: Context, name: string): boolean {
  const value = c.req.query(name) ?? "false";
  if (value === "true" || value === "false") return value === "true";
  throw new ApiError(400, "invalid_query", `\`${name}\` is true or false.`);
}

export function wholeNumber(c: Context, name: string, usual: number, most: number): number {
  const value = Number(c.req.query(name) ?? usual);
  if (Number.isInteger(value) && value >= 0 && value <= most) return value;
  throw new ApiError(400, "invalid_query", `\`${name}\` is a whole number from 0 to ${most}.`);
}

import type { Frame } from "../clients/client.js";
import type { Config } from "./schema/index.js";

/** People write a tag with its brackets or without, so a bare name stands for both a tag and an opening. */
const TAG = /^(?:<\s*([A-Za-z][\w:-]{0,48})\s*\/?>|([A-Za-z][\w:-]{0,48}))$/;

function framesNamed(origin: Frame["origin"], name: string): Frame[] {
  const [, bracketed, bare] = TAG.exec(name) ?? [];
  if (bracketed) return [{ origin, opens: bracketed }];
  const literal = name.replace(/[^\w\s]/g, "\\$&") + (/\w$/.test(name) ? String.raw`\b` : "");
  const opening: Frame = { origin, opens: new RegExp(`^${literal}`), trails: true };
  return bare ? [{ origin, opens: bare }, opening] : [opening];
}

export function framesOf({ pin, scaffolding }: Config["pleat"]["frames"]): Frame[] {
  return [
    ...pin.flatMap((name) => framesNamed("instruction", name)),
    ...scaffolding.flatMap((name) => framesNamed("scaffolding", name)),
  ];
}

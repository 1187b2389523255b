// How hard a model is asked to reason in a call of Pleat's own.
import { reasoningSwitches } from "../../../providers/index.js";
import type { Provider } from "../../../providers/provider.js";
import type { CompactionSettings } from "../../config/settings.js";
import { chat } from "../../dialects/chat/index.js";
import type { JsonObject } from "../../json/values.js";
import type { ModelQuirks } from "../../models/quirks.js";
import type { CompactionRequest } from "../request.js";

export type ThinkingLevel = CompactionSettings["thinkingLevel"];

/** Not every model has the outer efforts, so each is followed by the nearest. Other levels are an effort's name. */
const EFFORTS = new Map([
  ["off", ["none", "low"]],
  ["minimal", ["minimal", "low"]],
  ["xhigh", ["xhigh", "high"]],
  ["max", ["max", "xhigh", "high"]],
  ["ultra", ["max", "xhigh", "high"]],
  ["adaptive", []],
]);

/** The ways to ask for `level` that the model has not refused, the best first. With none, it reasons as it likes. */
export function reasoningOptions(
  level: ThinkingLevel = "off",
  request: Pick<CompactionRequest, "fields" | "dialect">,
  provider: Provider,
  { dialect, overthought, refusedReasoning }: ModelQuirks,
): JsonObject[] {
  const asked = request.fields.reasoning;
  const efforts = level === "inherit" ? (asked?.effort ? [asked.effort] : []) : (EFFORTS.get(level) ?? [level]);
  const options = efforts.flatMap((effort): JsonObject[] => (dialect.effort ? [dialect.effort(effort)] : []));
  const untried = (option: JsonObject) =>
    Object.keys(option).length > 0 && !refusedReasoning.includes(JSON.stringify(option));
  if (level === "inherit" && asked && dialect === request.dialect) options.unshift(asked.members);
  if (level === "off" && dialect === chat) {
    if (provider.reasoningOff) options.unshift(provider.reasoningOff);
    if (overthought > 0) options.unshift({ ...reasoningSwitches, ...options.find(untried) });
  }
  return options.filter(untried);
}

/** Whether the model is asked to reason, and so needs room for that from the start. */
export function asksToReason(level: ThinkingLevel = "off", { fields }: Pick<CompactionRequest, "fields">): boolean {
  return !["", "off", "none", "minimal"].includes(level === "inherit" ? (fields.reasoning?.effort ?? "") : level);
}

// OpenAI's server-side compaction, which gateways also take on Chat Completions.
import { asObject, type JsonObject, parseJson } from "../json/values.js";

export function compactionHint(threshold: number): JsonObject {
  return { context_management: [{ type: "compaction", compact_threshold: threshold }] };
}

/** What a refusal's body says of its cause. */
export function blameIn(text: string): "hint" | "server" | undefined {
  // A failed response repeats the request's fields beside its error.
  const body = asObject(parseJson(text));
  const { error } = asObject(body.response ?? body);
  const said = error ? JSON.stringify(error) : text;
  if (/context_management|compact_threshold/.test(said)) return "hint";
  return /server_error|internal|overloaded/i.test(said) ? "server" : undefined;
}

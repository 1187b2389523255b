// How a call of Pleat's own is written where it goes on from a view.
import type { Dialect } from "../../dialects/dialect.js";
import { textContent } from "../../history/message.js";
import { encode, joinList, valueAt, withMembers } from "../../json/bytes.js";
import type { JsonObject } from "../../json/values.js";
import type { ModelQuirks } from "../../models/quirks.js";
import type { CachedPrefix, CompactionRequest } from "../request.js";
import { PAUSE } from "./prompts.js";

/** `bridged` puts a reply between the view and the question. */
export type After = { prefix: CachedPrefix; bridged: boolean };

/** A view goes by the route that it was made for, and in a way that is known to work there. */
export function likeClient(
  { dialect, fields }: Pick<CompactionRequest, "dialect" | "fields">,
  usual: ModelQuirks,
): Partial<ModelQuirks> {
  const capField = fields.outputCap?.field ?? (dialect === usual.dialect ? usual.capField : dialect.capFields[0]);
  return { dialect, capField, streams: fields.stream };
}

/** `own` is the call as it would be without a view. The members of the prompt beat those. */
export function bodyAfter({ prefix, bridged }: After, dialect: Dialect, own: JsonObject, user: string) {
  const itemsOf = (role: "user" | "assistant", text: string) => dialect.items(textContent(role, text)).map(encode);
  const asked = prefix.cacheMark
    ? itemsOf("user", "").map((item) => dialect.prepend(item, user, prefix.cacheMark))
    : itemsOf("user", user);
  const list = joinList([prefix.items, ...(bridged ? itemsOf("assistant", PAUSE) : []), ...asked]);
  const added = Object.entries(own).filter(([name]) => valueAt(prefix.shell, name) === undefined);
  return withMembers(prefix.shell, { ...Object.fromEntries(added), [dialect.listKey]: list });
}

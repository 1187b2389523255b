import { type Context, Hono } from "hono";
import { bodyLimit } from "hono/body-limit";
import { describeConversation } from "../archive/archive.js";
import { describeTurn } from "../archive/turns.js";
import { ApiError } from "../errors.js";
import type { Conversation } from "../history/conversation.js";
import { asObject, asText, parseJson } from "../json/values.js";
import { tenantWritten } from "../tenants.js";
import type { Access, Identity } from "./access.js";
import type { Deps, Env } from "./context.js";
import { flag, wholeNumber } from "./query.js";
import { recordedRequest, showing } from "./showing.js";

const PAGE = 100;
const LARGEST_PAGE = 1000;

/** Whose stored conversations a request may read. No `tenant` means everyone's. */
export async function readerOf(
  c: Context<Env>,
  access: Access,
): Promise<{ caller: Identity; tenant: string | undefined }> {
  const caller = await access.identify(c.env.incoming);
  if (!caller.trusted) throw new ApiError(401, "invalid_api_key", "This route needs a Pleat key or the admin token.");
  const chosen = c.req.query("tenant")?.replaceAll("\0", "");
  return { caller, tenant: caller.admin ? chosen && tenantWritten(chosen) : caller.tenant };
}

/** `/pleat/conversations`: a caller's own, or everyone's for the admin. */
export function conversationRoutes({ pipeline, access, archive, log }: Deps): Hono<Env> {
  async function named(c: Context<Env>): Promise<{ caller: Identity; conversation: Conversation }> {
    const { caller, tenant } = await readerOf(c, access);
    return { caller, conversation: theOne(await archive.list({ tenant, id: idIn(c), limit: 2 })) };
  }

  const refuseLarge = () => {
    throw new ApiError(413, "request_too_large", "The focus of a compaction is at most 16 KB.");
  };

  return new Hono<Env>()
    .get("/", async (c) => {
      const { tenant } = await readerOf(c, access);
      const [limit, offset] = [wholeNumber(c, "limit", PAGE, LARGEST_PAGE), wholeNumber(c, "offset", 0, 1e9)];
      const rows = await archive.list({ tenant, limit: limit + 1, offset });
      return c.json({
        object: "list",
        data: rows.slice(0, limit).map(describeConversation),
        has_more: rows.length > limit,
      });
    })
    .get("/:id", async (c) => {
      const { conversation } = await named(c);
      return c.json(await archive.describe(conversation));
    })
    .get("/:id/transcript", async (c) => {
      const { conversation } = await named(c);
      const session = await showing(archive, conversation, () =>
        archive.export(conversation, { at: c.req.query("at") }),
      );
      return c.body(session, 200, { "content-type": "application/x-ndjson; charset=utf-8" });
    })
    .get("/:id/turns", async (c) => {
      const { conversation } = await named(c);
      const [limit, offset] = [wholeNumber(c, "limit", LARGEST_PAGE, LARGEST_PAGE), wholeNumber(c, "offset", 0, 1e9)];
      const rows = await archive.turns.list(conversation, { limit: limit + 1, offset });
      return c.json({ object: "list", data: rows.slice(0, limit).map(describeTurn), has_more: rows.length > limit });
    })
    .get("/:id/turns/:n/request", async (c) => {
      const { conversation } = await named(c);
      return recordedRequest(c, archive, conversation);
    })
    .post("/:id/compact", bodyLimit({ maxSize: 16_384, onError: refuseLarge }), async (c) => {
      const { caller, conversation } = await named(c);
      const text = await c.req.text();
      const given = text.trim() === "" ? {} : parseJson(text);
      if (given === undefined)
        throw new ApiError(400, "invalid_json", 'The body is empty, or JSON such as {"focus": "the API design"}.');
      const focus = asText(asObject(given).focus ?? asObject(given).instructions) || undefined;
      const result = await pipeline.compactStored({ caller, signal: c.req.raw.signal, log }, conversation, focus);
      const after =
        result.outcome === "compacted"
          ? { tokensAfter: result.after, compactions: result.generation, digest: result.digest }
          : { reason: result.reason };
      return c.json({
        id: conversation.id,
        compacted: result.outcome === "compacted",
        tokensBefore: result.before,
        ...after,
      });
    })
    .delete("/:id", async (c) => {
      const { tenant } = await readerOf(c, access);
      const withSuccessors = flag(c, "successors");
      const lineages = await archive.eraser.lineages(tenant, idIn(c));
      const erasable = lineages.filter(({ conversation }) => conversation || withSuccessors);
      const hint = lineages.length > 0 ? " ?successors=true erases those that /new started under it." : "";
      return c.json(await archive.eraser.eraseLineage(theOne(erasable, hint), withSuccessors));
    });
}

const idIn = (c: Context<Env>) => (c.req.param("id") ?? "").replaceAll("\0", "");

function theOne<T>([found, other]: T[], hint = ""): T {
  if (!found) throw new ApiError(404, "conversation_not_found", `There is no conversation with this id.${hint}`);
  if (!other) return found;
  const message = "Several tenants have a conversation with this id. Name one with ?tenant=.";
  throw new ApiError(409, "ambiguous_conversation", message);
}

import type { Handler } from "hono";
import { describeConversation } from "../archive/archive.js";
import { ApiError } from "../errors.js";
import type { Deps, Env } from "./context.js";
import { readerOf } from "./conversations.js";
import { wholeNumber } from "./query.js";

const PAGE = 20;
const LARGEST_PAGE = 100;
export const LONGEST_QUERY = 200;

const TRANSCRIPTS_OFF =
  "This server stores no transcripts, so it has no text to search. Set `pleat.transcripts` to true to store them.";

/** `/pleat/search`: in a caller's own conversations, or in everyone's for the admin. */
export function searchRoute({ access, archive, settings }: Deps): Handler<Env> {
  return async (c) => {
    const { tenant } = await readerOf(c, access);
    const query = c.req.query("q")?.trim() ?? "";
    if (query === "" || [...query].length > LONGEST_QUERY)
      throw new ApiError(400, "invalid_query", `\`q\` is the text to search for, of 1 to ${LONGEST_QUERY} characters.`);
    const [limit, offset] = [wholeNumber(c, "limit", PAGE, LARGEST_PAGE), wholeNumber(c, "offset", 0, 1e9)];
    const { found, more, incomplete } = await archive.search({ query, tenant, limit, offset });
    // What was stored before transcripts were turned off is still found.
    if (!settings.storage.transcripts && found.length === 0 && !more && offset === 0)
      throw new ApiError(409, "transcripts_off", TRANSCRIPTS_OFF);
    const data = found.map(({ conversation, match: { message, before, hit, after } }) => ({
      ...describeConversation(conversation),
      match: { message: message.position + 1, role: message.role, excerpt: before + hit + after },
    }));
    return c.json({ object: "list", data, has_more: more, incomplete });
  };
}

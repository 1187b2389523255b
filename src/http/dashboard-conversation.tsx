// The dashboard's routes for one conversation.

import { type Context, Hono } from "hono";
import { changesFrom } from "../archive/changes.js";
import { savingsOf } from "../archive/savings.js";
import { isInTail } from "../archive/seen.js";
import { ConversationPage, focusOf } from "../dashboard/conversation-page.js";
import { DeletePage } from "../dashboard/delete-page.js";
import { pathOf } from "../dashboard/paths.js";
import { PAGE_BLOCKS } from "../dashboard/prompt.js";
import { MatchesPage, TranscriptPage } from "../dashboard/transcript-page.js";
import { TurnPage } from "../dashboard/turn-page.js";
import { PAGE_TURNS, TurnsPage } from "../dashboard/turn-table.js";
import { ApiError } from "../errors.js";
import type { Conversation } from "../history/conversation.js";
import type { Transcript } from "../history/transcript.js";
import type { TurnRecord } from "../history/turn-record.js";
import { accountOf } from "../tenants.js";
import type { Deps } from "./context.js";
import { noSuchPage, pageIn, type Signed, visitOf, wordsIn } from "./dashboard-visit.js";
import { recordedRequest, showing } from "./showing.js";

export function conversationPages({ archive, settings }: Deps): Hono<Signed> {
  const keyIn = (c: Context) => (c.req.param("key") ?? "").replaceAll("\0", "");
  const maySee = ({ var: { viewer } }: Context<Signed>, tenant: string) =>
    viewer?.account === undefined || viewer.account === accountOf(tenant);

  async function conversationOf(c: Context<Signed>): Promise<Conversation> {
    const found = await archive.byKey(keyIn(c));
    if (found && maySee(c, found.tenant)) return found;
    throw new ApiError(404, "conversation_not_found", "There is no such conversation. It may have been deleted.");
  }

  /** A page that reads the whole transcript. */
  const reading =
    (page: (c: Context<Signed>, transcript: Transcript) => Response | Promise<Response>) =>
    async (c: Context<Signed>) => {
      const conversation = await conversationOf(c);
      return showing(archive, conversation, async () => page(c, await archive.transcript(conversation)));
    };

  async function rowsOf(transcript: Transcript, all: readonly TurnRecord[], page: number) {
    const turns = all.toReversed().slice((page - 1) * PAGE_TURNS, page * PAGE_TURNS);
    if (turns.length === 0 && page > 1) throw noSuchPage(page);
    return { transcript, turns, anchors: await archive.turns.anchors(transcript.conversation, turns) };
  }

  async function overview(c: Context<Signed>, transcript: Transcript) {
    const spending = await archive.turns.spending(transcript.conversation);
    const { turns, calls } = spending;
    const focus = focusOf(transcript, turns, c.req.query("checkpoint"));
    const seen = focus.turn && (await archive.turns.seen(transcript, focus.turn));
    const [rows, savings] = [await rowsOf(transcript, turns, 1), savingsOf(spending, settings.routes)];
    return c.html(<ConversationPage visit={visitOf(c, settings)} {...{ rows, turns, calls, savings, focus, seen }} />);
  }

  async function turnList(c: Context<Signed>, transcript: Transcript) {
    const [{ conversation }, visit, wanted] = [transcript, visitOf(c, settings), c.req.query("turn")];
    if (wanted)
      return c.redirect(
        `${pathOf(visit, conversation)}/turns/${(await archive.turns.numbered(conversation, wanted)).number}`,
      );
    const [turns, page] = [await archive.turns.list(conversation), pageIn(c)];
    return c.html(
      <TurnsPage visit={visit} page={page} count={turns.length} {...(await rowsOf(transcript, turns, page))} />,
    );
  }

  async function oneTurn(c: Context<Signed>, transcript: Transcript) {
    const [{ conversation }, page] = [transcript, pageIn(c)];
    const turn = await archive.turns.numbered(conversation, c.req.param("n") ?? "");
    const near = await archive.turns.list(conversation, { offset: Math.max(0, turn.number - 2), limit: 3 });
    const [before, isLatest] = [near.find(({ number }) => number < turn.number), near.at(-1)?.number === turn.number];
    const seen = await archive.turns.seen(transcript, turn);
    if (page > 1 && (page - 1) * PAGE_BLOCKS >= (seen?.blocks.filter(isInTail).length ?? 0)) throw noSuchPage(page);
    const earlier = seen && before && (await archive.turns.seen(transcript, before));
    const changes = seen && earlier && changesFrom(earlier, seen);
    const anchor = (await archive.turns.anchors(conversation, [turn])).get(turn.at);
    return c.html(
      <TurnPage
        visit={visitOf(c, settings)}
        {...{ transcript, turn, before, isLatest, seen, changes, anchor, page }}
      />,
    );
  }

  function messages(c: Context<Signed>, transcript: Transcript) {
    const [visit, query, from] = [visitOf(c, settings), wordsIn(c, "q"), c.req.query("from") ?? ""];
    if (query) return c.html(<MatchesPage visit={visit} transcript={transcript} query={query} />);
    if (from && !transcript.messages.some(({ hash }) => hash === from))
      throw new ApiError(404, "message_not_found", "This conversation has no such message.");
    return c.html(<TranscriptPage visit={visit} transcript={transcript} from={from} mark={wordsIn(c, "mark")} />);
  }

  async function lineageOf(conversation: Conversation) {
    const { tenant, id } = conversation;
    return (await archive.eraser.lineages(tenant, id))[0] ?? { tenant, id, conversation, successors: [] };
  }

  return new Hono<Signed>()
    .get("/:key", reading(overview))
    .get("/:key/turns", reading(turnList))
    .get("/:key/turns/:n", reading(oneTurn))
    .get("/:key/turns/:n/request", async (c) => recordedRequest(c, archive, await conversationOf(c)))
    .get("/:key/transcript", reading(messages))
    .get("/:key/export", async (c) => {
      const conversation = await conversationOf(c);
      return c.body(await showing(archive, conversation, () => archive.export(conversation, {})), 200, {
        "content-type": "application/x-ndjson; charset=utf-8",
        "content-disposition": `attachment; filename="${conversation.id.replace(/[^\w-]+/g, "_").slice(0, 100)}.jsonl"`,
      });
    })
    .get("/:key/delete", async (c) => {
      const conversation = await conversationOf(c);
      const { successors } = await lineageOf(conversation);
      return c.html(<DeletePage visit={visitOf(c, settings)} conversation={conversation} successors={successors} />);
    })
    .post("/:key/delete", async (c) => {
      const all = c.req.query("successors") === "true";
      // The second click of a double click finds it gone.
      const erased = (await archive.byKey(keyIn(c))) ? undefined : await archive.tenantOfErased(keyIn(c));
      if (erased === undefined || !maySee(c, erased))
        await archive.eraser.eraseLineage(await lineageOf(await conversationOf(c)), all);
      return c.redirect(`${visitOf(c, settings).home}?deleted=${all ? "all" : "one"}`, 303);
    });
}

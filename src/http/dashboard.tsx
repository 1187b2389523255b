import { type Context, Hono } from "hono";
import { bodyLimit } from "hono/body-limit";
import { secureHeaders } from "hono/secure-headers";
import type { ContentfulStatusCode } from "hono/utils/http-status";
import { savingsOf } from "../archive/savings.js";
import { ConversationPage, DeletePage, TranscriptPage } from "../dashboard/conversation-page.js";
import { LoginPage, Notice, type Visit } from "../dashboard/layout.js";
import { EmptyPage, ListPage } from "../dashboard/list-page.js";
import { STYLE } from "../dashboard/style.js";
import { ApiError } from "../errors.js";
import type { Conversation } from "../history/conversation.js";
import { asText } from "../json/values.js";
import { accountOf } from "../tenants.js";
import { asApiError, DASHBOARD, type Deps, type Env } from "./context.js";
import { mountPathOf } from "./mount.js";
import { showing } from "./showing.js";
import { type Viewer, Viewers } from "./viewers.js";

type Signed = Env & { Variables: { viewer: Viewer | undefined } };

const PAGE_ROWS = 50;

/** No script runs and nothing loads from elsewhere, whatever a message holds. */
const SECURE_HEADERS = secureHeaders({
  // biome-ignore format: a list of fields reads better in rows
  contentSecurityPolicy: {
    defaultSrc: ["'none'"], styleSrc: ["'self'"], imgSrc: ["data:"],
    formAction: ["'self'"], baseUri: ["'none'"], frameAncestors: ["'none'"],
  },
  referrerPolicy: "same-origin",
  xFrameOptions: "DENY",
  // HSTS would force HTTPS on every other service of the host. Browsers warn of the other two over plain HTTP.
  strictTransportSecurity: false,
  crossOriginOpenerPolicy: false,
  originAgentCluster: false,
});

export function dashboardRoutes(deps: Deps): Hono<Signed> {
  const { archive, settings, log } = deps;
  const viewers = new Viewers(deps);

  function visitOf(c: Context<Signed>): Visit {
    const home = mountPathOf(c) + DASHBOARD;
    return { home, viewer: c.var.viewer?.name, observeOnly: settings.features.observeOnly };
  }

  async function conversationOf(c: Context<Signed>): Promise<Conversation> {
    const found = await archive.byKey((c.req.param("key") ?? "").replaceAll("\0", ""));
    const account = c.var.viewer?.account;
    if (found && (account === undefined || account === accountOf(found.tenant))) return found;
    throw new ApiError(404, "conversation_not_found", "There is no such conversation. It may have been deleted.");
  }

  const transcriptOf = async (c: Context<Signed>) => archive.transcript(await conversationOf(c));

  async function lineageOf(conversation: Conversation) {
    const { tenant, id } = conversation;
    return (await archive.eraser.lineages(tenant, id))[0] ?? { tenant, id, conversation, successors: [] };
  }

  const app = new Hono<Signed>();
  app.use(SECURE_HEADERS, async (c, next) => {
    c.header("cache-control", "no-store");
    await next();
  });
  app.get("/style.css", (c) => c.body(STYLE, 200, { "content-type": "text/css; charset=utf-8" }));
  app.post(
    "/login",
    bodyLimit({ maxSize: 8192, onError: (c) => c.text("That is too long for a key.", 413) }),
    async (c) => {
      const visit = visitOf(c);
      const credential = asText((await c.req.parseBody()).key).trim();
      if (await viewers.signIn(c, credential, visit.home)) return c.redirect(visit.home, 303);
      return c.html(<LoginPage visit={visit} problem="That is neither a key in force nor the admin token." />, 401);
    },
  );
  app.post("/logout", async (c) => {
    await viewers.signOut(c, visitOf(c).home);
    return c.redirect(visitOf(c).home, 303);
  });

  app.use(async (c, next) => {
    c.set("viewer", await viewers.of(c));
    return c.var.viewer ? next() : c.html(<LoginPage visit={visitOf(c)} />, 401);
  });

  app.get("/", async (c) => {
    const [visit, page] = [visitOf(c), Number(/^[1-9]\d{0,5}$/.exec(c.req.query("page") ?? "") ?? 1)];
    const filter = { account: c.var.viewer?.account, limit: PAGE_ROWS + 1, offset: (page - 1) * PAGE_ROWS };
    const found = await archive.list(filter);
    if (found.length === 0 && page === 1) {
      const scheme = c.req.header("x-forwarded-proto") === "https" ? "https" : "http";
      return c.html(<EmptyPage visit={visit} baseUrl={`${scheme}://${c.req.header("host")}${mountPathOf(c)}/v1`} />);
    }
    const totals = await archive.totals(found);
    const rows = found.slice(0, PAGE_ROWS).map((conversation) => ({
      conversation,
      savings: savingsOf(conversation, totals.get(conversation.key), settings.routes),
    }));
    return c.html(<ListPage visit={visit} rows={rows} page={page} more={found.length > PAGE_ROWS} />);
  });

  for (const path of ["/c/:key", "/c/:key/transcript", "/c/:key/export"])
    app.get(path, async (c, next) => showing(archive, await conversationOf(c), next));

  app.get("/c/:key", async (c) => {
    const transcript = await transcriptOf(c);
    const { conversation } = transcript;
    const [turns, totals] = await Promise.all([archive.turns(conversation), archive.totals([conversation])]);
    const savings = savingsOf(conversation, totals.get(conversation.key), settings.routes);
    return c.html(
      <ConversationPage
        visit={visitOf(c)}
        transcript={transcript}
        turns={turns}
        savings={savings}
        chosen={c.req.query("checkpoint")}
      />,
    );
  });

  app.get("/c/:key/transcript", async (c) => {
    const { q = "", from = "" } = c.req.query();
    return c.html(
      <TranscriptPage
        visit={visitOf(c)}
        transcript={await transcriptOf(c)}
        query={q.trim().slice(0, 200)}
        from={from}
      />,
    );
  });

  app.get("/c/:key/export", async (c) => {
    const conversation = await conversationOf(c);
    return c.body(await archive.export(conversation, {}), 200, {
      "content-type": "application/x-ndjson; charset=utf-8",
      "content-disposition": `attachment; filename="${conversation.id.replace(/[^\w-]+/g, "_").slice(0, 100)}.jsonl"`,
    });
  });

  app.get("/c/:key/delete", async (c) => {
    const conversation = await conversationOf(c);
    const { successors } = await lineageOf(conversation);
    return c.html(<DeletePage visit={visitOf(c)} conversation={conversation} successors={successors} />);
  });
  app.post("/c/:key/delete", async (c) => {
    await archive.eraser.eraseLineage(await lineageOf(await conversationOf(c)), c.req.query("successors") === "true");
    return c.redirect(visitOf(c).home, 303);
  });
  app.get("*", (c) => c.redirect(visitOf(c).home));

  return app.onError((error, c) => {
    const { status, message } = asApiError(error, deps, log);
    const notice = (
      <Notice visit={visitOf(c)} title={status === 404 ? "Not found" : "That did not work"}>
        <p>{message}</p>
      </Notice>
    );
    return c.html(notice, status as ContentfulStatusCode);
  });
}

import { type Context, Hono } from "hono";
import { bodyLimit } from "hono/body-limit";
import { secureHeaders } from "hono/secure-headers";
import type { ContentfulStatusCode } from "hono/utils/http-status";
import { savingsOf } from "../archive/savings.js";
import { LoginPage, Notice } from "../dashboard/layout.js";
import { EmptyPage, ListPage, type Row } from "../dashboard/list-page.js";
import { SearchPage } from "../dashboard/search-page.js";
import { STYLE } from "../dashboard/style.js";
import { asText } from "../json/values.js";
import { pacer } from "../pace.js";
import { asApiError, type Deps } from "./context.js";
import { conversationPages } from "./dashboard-conversation.js";
import { noSuchPage, pageIn, placeIn, type Signed, safePlace, visitOf, wordsIn } from "./dashboard-visit.js";
import { mountPathOf } from "./mount.js";
import { Viewers } from "./viewers.js";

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

  async function list(c: Context<Signed>) {
    const [visit, page, deleted] = [visitOf(c, settings), pageIn(c), c.req.query("deleted")];
    const filter = { account: c.var.viewer?.account, limit: PAGE_ROWS + 1, offset: (page - 1) * PAGE_ROWS };
    const found = await archive.list(filter);
    if (found.length === 0) {
      if (page > 1) throw noSuchPage(page);
      const scheme = c.req.header("x-forwarded-proto") === "https" ? "https" : "http";
      const baseUrl = `${scheme}://${c.req.header("host")}${mountPathOf(c)}/v1`;
      return c.html(<EmptyPage visit={visit} baseUrl={baseUrl} deleted={deleted} />);
    }
    const rows: Row[] = [];
    const pause = pacer();
    for (const conversation of found.slice(0, PAGE_ROWS)) {
      const spending = await archive.turns.spending(conversation);
      rows.push({ conversation, latest: spending.turns.at(-1), savings: savingsOf(spending, settings.routes) });
      await pause();
    }
    return c.html(<ListPage visit={visit} rows={rows} page={page} more={found.length > PAGE_ROWS} deleted={deleted} />);
  }

  async function search(c: Context<Signed>, query: string) {
    const [page, account, { transcripts }] = [pageIn(c), c.var.viewer?.account, settings.storage];
    const result = await archive.search({ query, account, limit: PAGE_ROWS, offset: (page - 1) * PAGE_ROWS });
    if (result.found.length === 0 && page > 1) throw noSuchPage(page);
    const named = page === 1 ? await archive.list({ account, id: query, limit: PAGE_ROWS }) : [];
    return c.html(<SearchPage visit={visitOf(c, settings)} {...{ query, page, named, transcripts }} {...result} />);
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
      const [visit, form] = [visitOf(c, settings), await c.req.parseBody()];
      const place = safePlace(asText(form.place));
      if (await viewers.signIn(c, asText(form.key).trim(), visit.home)) return c.redirect(visit.home + place, 303);
      const problem = "That is neither a key in force nor the admin token.";
      return c.html(<LoginPage visit={visit} place={place} problem={problem} />, 401);
    },
  );
  app.post("/logout", async (c) => {
    await viewers.signOut(c, visitOf(c, settings).home);
    return c.redirect(visitOf(c, settings).home, 303);
  });

  app.use(async (c, next) => {
    c.set("viewer", await viewers.of(c));
    return c.var.viewer ? next() : c.html(<LoginPage visit={visitOf(c, settings)} place={placeIn(c)} />, 401);
  });

  app.get("/", (c) => (wordsIn(c, "q") ? search(c, wordsIn(c, "q")) : list(c)));
  app.route("/c", conversationPages(deps));
  app.get("*", (c) => c.redirect(visitOf(c, settings).home));

  return app.onError((error, c) => {
    const [{ status, code, message }, { home }] = [asApiError(error, deps, log), visitOf(c, settings)];
    const [conversation] = (code !== "conversation_not_found" && /^\/c\/[\w-]+(?=\/)/.exec(placeIn(c))) || [];
    const notice = (
      <Notice visit={visitOf(c, settings)} title={status === 404 ? "Not found" : "That did not work"}>
        <p>{message}</p>
        <p class="row">
          {conversation && <a href={home + conversation}>Back to the conversation</a>}
          <a href={home}>All conversations</a>
        </p>
      </Notice>
    );
    return c.html(notice, status as ContentfulStatusCode);
  });
}

import { raw } from "hono/html";
import type { Child } from "hono/jsx";
import { withQuery } from "./paths.js";

/** What every page knows of its visit. */
export interface Visit {
  /** The dashboard's own path, which has a prefix where Pleat is mounted in another app. */
  home: string;
  /** Who is signed in, where there is a login. */
  viewer: string | undefined;
  /** Whether that is someone who sees every tenant. */
  seesAll: boolean;
  observeOnly: boolean;
}

export function Page({ visit, title, children }: { visit: Visit; title: string; children: Child }) {
  const { home, viewer, observeOnly } = visit;
  return (
    <>
      {raw("<!doctype html>")}
      <html lang="en">
        <head>
          <meta charset="utf-8" />
          <meta name="viewport" content="width=device-width, initial-scale=1" />
          <title>{title} · Pleat</title>
          <link rel="icon" href="data:," />
          <link rel="stylesheet" href={`${home}/style.css`} />
        </head>
        <body>
          <a class="skip button" href="#content">
            Skip to the content
          </a>
          <header class="row spread">
            <a class="brand" href={home}>
              <svg width="26" height="20" aria-hidden="true">
                <path d="M2 17 9 3v14l7.5-14v14L24 3" />
              </svg>
              Pleat
            </a>
            {viewer && (
              <form class="row" method="post" action={`${home}/logout`}>
                <span class="soft">{viewer}</span>
                <button type="submit">Sign out</button>
              </form>
            )}
          </header>
          <main id="content">
            {observeOnly && (
              <p class="card">
                Pleat is only observing. Every request went upstream whole, and these figures show what it would have
                sent.
              </p>
            )}
            {children}
          </main>
        </body>
      </html>
    </>
  );
}

export function Notice({ visit, title, children }: { visit: Visit; title: string; children: Child }) {
  return (
    <Page visit={visit} title={title}>
      <div class="card narrow stack">
        <h1>{title}</h1>
        {children}
      </div>
    </Page>
  );
}

export function SearchForm({ action, label, query }: { action: string; label: string; query?: string | undefined }) {
  return (
    <form class="row search" action={action}>
      <input type="search" name="q" value={query} maxlength={200} aria-label={label} placeholder="Find words" />
      <button type="submit">Search</button>
    </form>
  );
}

/** For a list that has the newest first. */
export function Pager({ path, query, page, more }: { path: string; query?: string; page: number; more: boolean }) {
  const link = (to: number, text: string) => (
    <a class="button" href={withQuery(path, { q: query, page: to })}>
      {text}
    </a>
  );
  return (
    <p class="row">
      {page > 1 && link(page - 1, "Newer")}
      {more && link(page + 1, "Older")}
    </p>
  );
}

/** `place` is the page to go on to. */
export function LoginPage({ visit, place, problem }: { visit: Visit; place: string; problem?: string }) {
  return (
    <Notice visit={visit} title="Sign in">
      <form class="stack" method="post" action={`${visit.home}/login`}>
        <input type="hidden" name="place" value={place} />
        <label for="key">Your Pleat key, or the admin token</label>
        <div class="row">
          <input id="key" name="key" type="password" autocomplete="current-password" required autofocus />
          <button type="submit">Sign in</button>
        </div>
      </form>
      {problem && (
        <p class="danger" role="alert">
          {problem}
        </p>
      )}
      <p class="soft">
        A key shows its tenant's conversations. The operator makes one with <code>pleat keys create --tenant NAME</code>
        .
      </p>
    </Notice>
  );
}

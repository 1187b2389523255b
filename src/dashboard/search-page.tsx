import type { SearchResult } from "../archive/search/finder.js";
import type { Conversation } from "../history/conversation.js";
import { quoted } from "./figures.js";
import { Page, Pager, type Visit } from "./layout.js";
import { About, ListHeading } from "./list-page.js";
import { Excerpt } from "./messages.js";
import { nameOf, pathOf } from "./paths.js";
import { TRANSCRIPTS_OFF } from "./reasons.js";

interface Subject extends SearchResult {
  visit: Visit;
  query: string;
  page: number;
  /** The conversations whose id the query is. */
  named: readonly Conversation[];
  transcripts: boolean;
}

export function SearchPage({ visit, query, page, named, found, more, incomplete, transcripts }: Subject) {
  const rows = [...named.map((conversation) => ({ conversation, match: undefined })), ...found];
  return (
    <Page visit={visit} title="Search">
      <ListHeading visit={visit} query={query} />
      <div class="row spread heading">
        <h2>
          {rows.length > 0 ? "Conversations" : "No conversation"} with {quoted(query)}
        </h2>
        <a href={visit.home}>All conversations</a>
      </div>
      <div class="stack">
        {!transcripts && <p class="card">{TRANSCRIPTS_OFF}, so a search finds only ids, and what was stored before.</p>}
        {incomplete && <p class="card">There may be more: this search could not go through all messages.</p>}
        {rows.length > 0 && (
          <ol class="card messages">
            {rows.map(({ conversation, match }) => (
              <li>
                <a class="title" href={pathOf(visit, conversation)}>
                  {nameOf(conversation)}
                </a>
                <About visit={visit} conversation={conversation} dated />
                {match && (
                  <div class="excerpt">
                    <Excerpt match={match} path={pathOf(visit, conversation)} query={query} />
                  </div>
                )}
              </li>
            ))}
          </ol>
        )}
      </div>
      <Pager path={visit.home} query={query} page={page} more={more} />
    </Page>
  );
}

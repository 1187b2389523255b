import type { Child } from "hono/jsx";
import type { Conversation } from "../history/conversation.js";
import { tenantShown } from "../tenants.js";
import { Facts, Moment } from "./figures.js";
import { Page, SearchForm, type Visit } from "./layout.js";
import { nameOf, pathOf } from "./paths.js";

const SECTIONS = { Overview: "", Turns: "/turns", Transcript: "/transcript" };

interface Subject {
  visit: Visit;
  conversation: Conversation;
  section: keyof typeof SECTIONS;
  /** What the page is of, where that is less than its section. */
  title?: string;
  query?: string;
  children: Child;
}

/** What all pages of one conversation have. */
export function Frame({ visit, conversation, section, title, query, children }: Subject) {
  const { id, model, tenant, updatedAt } = conversation;
  const [path, name] = [pathOf(visit, conversation), nameOf(conversation)];
  return (
    <Page visit={visit} title={title ? `${title} · ${name}` : name}>
      <h1>
        <a href={path}>{name}</a>
      </h1>
      <Facts of={[name !== id && id, model, tenantShown(tenant), <Moment at={updatedAt} />]} />
      <div class="row spread toolbar">
        <nav class="row tabs" aria-label="This conversation">
          {Object.entries(SECTIONS).map(([own, below]) => (
            <a href={path + below} aria-current={own === section ? "page" : undefined}>
              {own}
            </a>
          ))}
        </nav>
        <div class="row">
          <SearchForm action={`${path}/transcript`} label="Search the transcript" query={query} />
          <a class="button" href={`${path}/export`}>
            Export
          </a>
          <a class="button danger" href={`${path}/delete`}>
            Delete
          </a>
        </div>
      </div>
      {children}
    </Page>
  );
}

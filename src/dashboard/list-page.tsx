import type { Savings } from "../archive/savings.js";
import type { Conversation } from "../history/conversation.js";
import type { TurnRecord } from "../history/turn-record.js";
import { ANONYMOUS, tenantShown } from "../tenants.js";
import { counted, Facts, Fill, Moment, money, percent, short } from "./figures.js";
import { Notice, Page, Pager, SearchForm, type Visit } from "./layout.js";
import { nameOf, pathOf } from "./paths.js";

export interface Row {
  conversation: Conversation;
  latest: TurnRecord | undefined;
  savings: Savings;
}

/** `deleted` is set after a delete, to `all` where successors went too. */
type Subject = { visit: Visit; deleted: string | undefined };

function Deleted({ deleted }: Pick<Subject, "deleted">) {
  return deleted ? (
    <p class="card done" role="status">
      {deleted === "all" ? "The conversation and its successors were deleted." : "The conversation was deleted."}
    </p>
  ) : null;
}

export function ListHeading({ visit, query }: { visit: Visit; query?: string }) {
  return (
    <div class="row spread">
      <h1>Conversations</h1>
      <SearchForm action={visit.home} label="Search conversations" query={query} />
    </div>
  );
}

/** The line under a conversation's title. Unless it is `dated`, it has the date only on a narrow screen. */
export function About({ visit, conversation, dated }: { visit: Visit; conversation: Conversation; dated?: boolean }) {
  const { id, title, model, tenant, head, updatedAt } = conversation;
  const tenantTells = visit.seesAll ? tenant !== ANONYMOUS : tenant.includes("/");
  const date = <Moment at={updatedAt} />;
  return (
    <>
      <Facts
        of={[title && id, model, counted(head.length, "message"), tenantTells && tenantShown(tenant), dated && date]}
      />
      {!dated && <div class="soft on-phone">{date}</div>}
    </>
  );
}

export function ListPage({
  visit,
  deleted,
  rows,
  page,
  more,
}: Subject & { rows: readonly Row[]; page: number; more: boolean }) {
  return (
    <Page visit={visit} title="Conversations">
      <Deleted deleted={deleted} />
      <ListHeading visit={visit} />
      <p class="soft">
        <span class="wide">Fill is how much of the window the latest turn took.</span> Savings are against sending every
        history whole, net of Pleat's own calls and lost prompt caching.
      </p>
      <div class="card">
        <table>
          <thead>
            <tr>
              <th scope="col">Conversation</th>
              <th scope="col" class="wide">
                Fill
              </th>
              <th scope="col" class="number wide">
                Compactions
              </th>
              <th scope="col" class="number wide">
                Tokens not sent
              </th>
              <th scope="col" class="number">
                Saved
              </th>
              <th scope="col" class="number wide">
                Last active
              </th>
            </tr>
          </thead>
          <tbody>
            {rows.map(({ conversation, latest, savings: { tokensNotSent, share, dollars } }) => (
              <tr>
                <th scope="row">
                  <a href={pathOf(visit, conversation)}>{nameOf(conversation)}</a>
                  <About visit={visit} conversation={conversation} />
                </th>
                <td class="unbroken wide">{latest ? <Fill sent={latest.sent} window={latest.window} /> : "–"}</td>
                <td class="number wide">{conversation.generation}</td>
                <td class="number wide">{latest ? short(tokensNotSent) : "–"}</td>
                <td class="number">
                  {percent(share)}
                  {dollars !== undefined && dollars !== 0 && <div class="soft">{money(dollars)}</div>}
                </td>
                <td class="number wide soft">
                  <Moment at={conversation.updatedAt} />
                </td>
              </tr>
            ))}
          </tbody>
        </table>
      </div>
      <Pager path={visit.home} page={page} more={more} />
    </Page>
  );
}

export function EmptyPage({ visit, deleted, baseUrl }: Subject & { baseUrl: string }) {
  const body = `'{"model": "YOUR_MODEL", "messages": [{"role": "user", "content": "Hello"}]}'`;
  const curl = [
    `curl ${baseUrl}/chat/completions`,
    '-H "authorization: Bearer $YOUR_KEY"',
    '-H "content-type: application/json"',
    `-d ${body}`,
  ];
  return (
    <Notice visit={visit} title="No conversations yet">
      <Deleted deleted={deleted} />
      <p>Give your app this base URL, and change nothing else:</p>
      <pre class="card">{baseUrl}</pre>
      <p>Or try it from a shell:</p>
      <pre class="card">{curl.join(" \\\n  ")}</pre>
      <p class="soft">
        To see this page with data in it, run <code>pleat demo --dashboard</code>.
      </p>
    </Notice>
  );
}

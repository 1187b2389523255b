import type { Savings } from "../archive/savings.js";
import type { Conversation } from "../history/conversation.js";
import { counted, Fill, Moment, money, percent, short } from "./figures.js";
import { Notice, Page, type Visit } from "./layout.js";

interface Rows {
  visit: Visit;
  rows: readonly { conversation: Conversation; savings: Savings }[];
  page: number;
  more: boolean;
}

export function ListPage({ visit, rows, page, more }: Rows) {
  const severalTenants = new Set(rows.map(({ conversation }) => conversation.tenant)).size > 1;
  return (
    <Page visit={visit} title="Conversations">
      <h1>Conversations</h1>
      <p class="soft">
        Fill is how much of the window the latest turn took. Savings are against sending every history whole, net of
        summary calls and lost prompt caching.
      </p>
      <div class="card">
        <table>
          <thead>
            <tr>
              <th scope="col">Conversation</th>
              <th scope="col">Fill</th>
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
                Last turn
              </th>
            </tr>
          </thead>
          <tbody>
            {rows.map(
              ({ conversation: { key, id, model, tenant, head, sent, window, generation, updatedAt }, savings }) => (
                <tr>
                  <th scope="row">
                    <a href={`${visit.home}/c/${key}`}>{id}</a>
                    <div class="soft">
                      {[model, counted(head.length, "message"), severalTenants && tenant].filter(Boolean).join(" · ")}
                    </div>
                  </th>
                  <td>
                    <Fill sent={sent} window={window} />
                  </td>
                  <td class="number wide">{generation}</td>
                  <td class="number wide">{short(savings.tokensNotSent)}</td>
                  <td class="number">
                    {percent(savings.share)}
                    <div class="soft">{money(savings)}</div>
                  </td>
                  <td class="number wide soft">
                    <Moment at={updatedAt} />
                  </td>
                </tr>
              ),
            )}
          </tbody>
        </table>
      </div>
      <p class="row">
        {page > 1 && (
          <a class="button" href={`${visit.home}?page=${page - 1}`}>
            Newer
          </a>
        )}
        {more && (
          <a class="button" href={`${visit.home}?page=${page + 1}`}>
            Older
          </a>
        )}
      </p>
    </Page>
  );
}

export function EmptyPage({ visit, baseUrl }: { visit: Visit; baseUrl: string }) {
  const body = `'{"model": "YOUR_MODEL", "messages": [{"role": "user", "content": "Hello"}]}'`;
  const curl = [
    `curl ${baseUrl}/chat/completions`,
    '-H "authorization: Bearer $YOUR_KEY"',
    '-H "content-type: application/json"',
    `-d ${body}`,
  ];
  return (
    <Notice visit={visit} title="No conversations yet">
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

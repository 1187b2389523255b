import type { Child } from "hono/jsx";
import type { Savings } from "../archive/savings.js";
import { searchMessages } from "../archive/search.js";
import { type Checkpoint, PART_KINDS } from "../history/checkpoint.js";
import type { Conversation, TurnRecord } from "../history/conversation.js";
import { hasPrefix } from "../history/identity.js";
import { branchOf, branchThrough, type Transcript } from "../history/transcript.js";
import { Chart } from "./chart.js";
import { counted, Moment, money, percent, short, Tile } from "./figures.js";
import { Notice, Page, type Visit } from "./layout.js";
import { Matches, Messages } from "./messages.js";

interface Subject {
  visit: Visit;
  transcript: Transcript;
}

const REASONS: Record<Checkpoint["trigger"], string> = {
  ahead: "in the background",
  threshold: "at the limit",
  overflow: "after an overflow",
  bytes: "at the byte limit",
  manual: "on request",
  upgrade: "to replace a digest",
};

const pathOf = ({ home }: Visit, { key }: Conversation) => `${home}/c/${key}`;

function Frame({
  visit,
  transcript: { conversation },
  query,
  children,
}: Subject & { query?: string; children: Child }) {
  const path = pathOf(visit, conversation);
  return (
    <Page visit={visit} title={conversation.id}>
      <div class="row spread">
        <div>
          <h1>
            <a href={path}>{conversation.id}</a>
          </h1>
          <div class="soft">
            {[conversation.model, conversation.tenant].filter(Boolean).join(" · ")} ·{" "}
            <Moment at={conversation.updatedAt} />
          </div>
        </div>
        <div class="row">
          <form class="row" action={`${path}/transcript`}>
            <input
              type="search"
              name="q"
              value={query}
              aria-label="Search the transcript"
              placeholder="Search the transcript"
            />
            <button type="submit">Search</button>
          </form>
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

export function ConversationPage(
  props: Subject & { turns: readonly TurnRecord[]; savings: Savings; chosen: string | undefined },
) {
  const { visit, transcript, turns, savings, chosen } = props;
  const { conversation, checkpoints, branch } = transcript;
  const { sent, received, window, generation, head } = conversation;
  const path = pathOf(visit, conversation);
  const inUse = checkpoints.findLast(
    (made) => made.generation <= generation && (branch.length === 0 || hasPrefix(branch, made.cut, made.hash)),
  );
  const shown = checkpoints.find(({ id }) => id === chosen) ?? inUse ?? checkpoints.at(-1);
  const tooLarge = turns.filter((turn) => turn.received > turn.window).length;
  const tail = branch.slice(inUse?.cut ?? 0);
  return (
    <Frame visit={visit} transcript={transcript}>
      <dl class="tiles">
        <Tile name="Window filled" value={window > 0 ? percent(sent / window) : "–"}>
          {short(sent)} of {short(window)} tokens
        </Tile>
        <Tile name="Whole history" value={short(received)}>
          tokens in {counted(head.length, "message")}
        </Tile>
        <Tile name="Compactions" value={String(generation)}>
          {short(savings.summaryTokens)} tokens of summary calls
        </Tile>
        <Tile name="Tokens not sent" value={short(savings.tokensNotSent)}>
          over {counted(savings.turns, "turn")}
          {tooLarge > 0 && `, ${tooLarge} of them too large to send whole`}
        </Tile>
        <Tile name="Cost saved" value={percent(savings.share)}>
          {money(savings)} net of summaries and lost caching
        </Tile>
      </dl>
      {turns.length > 0 && <Chart turns={turns} />}

      {shown && (
        <>
          <h2 id="checkpoints">Checkpoints</h2>
          <nav class="row steps" aria-label="Checkpoints">
            {checkpoints.map(({ id }, at) => (
              <a href={`${path}?checkpoint=${id}#checkpoints`} aria-current={id === shown.id ? "true" : undefined}>
                {at + 1}
              </a>
            ))}
            <span class="soft">
              A {shown.kind} of {counted(shown.cut, "message")} in {short(shown.tokens)} tokens, made{" "}
              {REASONS[shown.trigger]}.{shown === inUse && " The latest turn used it."}
            </span>
          </nav>
          <Fold transcript={transcript} checkpoint={shown} path={path} />
        </>
      )}

      <h2>{inUse ? "Kept word for word after the checkpoint" : "Messages"}</h2>
      <div class="card">
        {branch.length < head.length ? (
          "No messages are stored, as transcripts are off."
        ) : (
          <Messages messages={tail} path={path} />
        )}
      </div>
    </Frame>
  );
}

function Fold({ transcript, checkpoint, path }: { transcript: Transcript; checkpoint: Checkpoint; path: string }) {
  const branch = branchOf(transcript, checkpoint);
  const from =
    transcript.checkpoints.findLast(({ cut, hash }) => cut < checkpoint.cut && hasPrefix(branch, cut, hash))?.cut ?? 0;
  const { text: whole, parts } = checkpoint;
  const textOf = (name: string) =>
    parts?.flatMap(([kind, start, end]) => (kind === name ? whole.slice(start, end) : []));
  const sections = parts ? PART_KINDS.map((name) => [name, textOf(name)?.join("\n\n")]) : [["text", whole]];
  return (
    <div class="pair">
      <div class="card stack">
        {sections.map(
          ([name, text]) =>
            text && (
              <section>
                <h3>{name}</h3>
                <pre>{text}</pre>
              </section>
            ),
        )}
      </div>
      <section class="card scroll" tabindex={0} aria-label="The messages that it replaced">
        <h3>
          It replaced {from > 0 && "the one before, and "}#{from + 1} to #{checkpoint.cut}
        </h3>
        <Messages messages={branch.slice(from, checkpoint.cut)} path={path} />
      </section>
    </div>
  );
}

/** The matches of a search, or the messages from one onwards. */
export function TranscriptPage({ visit, transcript, query, from }: Subject & { query: string; from: string }) {
  const path = pathOf(visit, transcript.conversation);
  const matches = query ? searchMessages(transcript.messages, query) : undefined;
  const branch = from ? branchThrough(transcript, from) : transcript.branch;
  const start = Math.max(
    0,
    branch.findIndex(({ hash }) => hash === from),
  );
  return (
    <Frame visit={visit} transcript={transcript} query={query}>
      <h2>{matches ? `${counted(matches.length, "message")} with “${query}”` : "Transcript"}</h2>
      {!matches && start > 0 && (
        <p>
          <a href={`${path}/transcript`}>From the start</a>
        </p>
      )}
      {matches?.length !== 0 && (
        <div class="card">
          {matches ? (
            <Matches matches={matches} path={path} />
          ) : (
            <Messages messages={branch.slice(start)} path={path} />
          )}
        </div>
      )}
    </Frame>
  );
}

export function DeletePage(props: { visit: Visit; conversation: Conversation; successors: Conversation[] }) {
  const { visit, conversation, successors } = props;
  const path = pathOf(visit, conversation);
  return (
    <Notice visit={visit} title={`Delete ${conversation.id}?`}>
      <p>
        This erases its {counted(conversation.head.length, "message")}, its checkpoints and its memory files, and cannot
        be undone.
      </p>
      {successors.length > 0 && (
        <p>
          After <code>/new</code> it went on as {successors.map(({ id }) => id).join(", ")}, which stays unless you
          delete all.
        </p>
      )}
      <form class="row" method="post" action={`${path}/delete`}>
        <button type="submit" class="danger">
          Delete it
        </button>
        {successors.length > 0 && (
          <button type="submit" class="danger" formaction={`${path}/delete?successors=true`}>
            Delete all {successors.length + 1}
          </button>
        )}
        <a class="button" href={path}>
          Keep it
        </a>
      </form>
    </Notice>
  );
}

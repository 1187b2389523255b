import { searchMessages } from "../archive/search/matches.js";
import { storedSystemText } from "../dialects/display.js";
import { branchThrough, type Transcript, type TranscriptMessage } from "../history/transcript.js";
import { counted, numbers, quoted } from "./figures.js";
import { Frame } from "./frame.js";
import type { Visit } from "./layout.js";
import { Abandoned, Excerpt, Messages, PAGE_MESSAGES } from "./messages.js";
import { messagePath, pathOf } from "./paths.js";
import { TRANSCRIPTS_OFF } from "./reasons.js";
import { Text } from "./text.js";

type Subject = { visit: Visit; transcript: Transcript };

const MOST_FORKS = 5;

function Unstored({ transcript: { conversation }, what }: { transcript: Transcript; what: string }) {
  return conversation.lacksText ? (
    <p class="card">
      {TRANSCRIPTS_OFF}, as it was for this conversation, so they cannot be {what}.
    </p>
  ) : null;
}

/** The messages from one onwards. In that one, the words of `mark` are highlighted. */
export function TranscriptPage({ visit, transcript, from, mark }: Subject & { from: string; mark: string }) {
  const { conversation, messages } = transcript;
  const path = pathOf(visit, conversation);
  const branch = from ? branchThrough(transcript, from) : transcript.branch;
  const start = Math.max(
    0,
    branch.findIndex(({ hash }) => hash === from),
  );
  const active = new Set(transcript.branch.map(({ hash }) => hash));
  const siblings = new Map<string | null, TranscriptMessage[]>();
  for (const message of messages)
    siblings.set(message.parent, [...(siblings.get(message.parent) ?? []).slice(-MOST_FORKS), message]);
  const noteOn = ({ hash, parent }: TranscriptMessage) => (
    <>
      {!active.has(hash) && <Abandoned />}
      {siblings
        .get(parent)
        ?.map(
          (other) =>
            other.hash !== hash && (
              <a href={messagePath(path, other.hash)}>
                {active.has(other.hash) ? "the current branch" : "an abandoned branch"} from here
              </a>
            ),
        )}
    </>
  );
  const system = storedSystemText(transcript.systemMessages);
  const earlier = start > 0 && branch[Math.max(0, start - PAGE_MESSAGES)];
  return (
    <Frame visit={visit} conversation={conversation} section="Transcript" title="Transcript" query={mark}>
      <div class="row spread heading">
        <h2>
          Transcript{" "}
          {branch.length > 0 && (
            <span class="soft">
              {numbers(start, Math.min(branch.length, start + PAGE_MESSAGES))} of {branch.length}
            </span>
          )}
        </h2>
        {earlier && (
          <div class="row">
            <a href={`${path}/transcript`}>From the start</a>
            {start > PAGE_MESSAGES && <a href={messagePath(path, earlier.hash)}>Earlier</a>}
          </div>
        )}
      </div>
      <Unstored transcript={transcript} what="shown" />
      {branch.length > 0 && (
        <div class="card stack">
          {start === 0 && system && (
            <div class="system">
              <b class="soft">system text, as last sent</b>
              <Text text={system} />
            </div>
          )}
          <Messages branch={branch} from={start} path={path} query={mark} noteOn={noteOn} />
        </div>
      )}
    </Frame>
  );
}

export function MatchesPage({ visit, transcript, query }: Subject & { query: string }) {
  const { conversation, messages, branch } = transcript;
  const [path, matches] = [pathOf(visit, conversation), searchMessages(messages, query)];
  const active = new Set(branch.map(({ hash }) => hash));
  return (
    <Frame visit={visit} conversation={conversation} section="Transcript" title="Search" query={query}>
      <h2>
        {messages.length > 0 ? `${counted(matches.length, "message")} with ${quoted(query)}` : "Nothing to search"}
      </h2>
      <Unstored transcript={transcript} what="searched" />
      {matches.length > 0 && (
        <ol class="card messages">
          {matches.slice(0, PAGE_MESSAGES).map((match) => (
            <li class={match.message.role}>
              <Excerpt match={match} path={path} query={query}>
                {!active.has(match.message.hash) && <Abandoned />}
              </Excerpt>
            </li>
          ))}
          {matches.length > PAGE_MESSAGES && (
            <li class="soft">These are the first {PAGE_MESSAGES}. Add a word to narrow them down.</li>
          )}
        </ol>
      )}
    </Frame>
  );
}

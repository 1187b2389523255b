import type { Match } from "../archive/search.js";
import { sliceText } from "../history/text.js";
import type { TranscriptMessage } from "../history/transcript.js";
import { counted } from "./figures.js";

/** A page shows this many messages, and of each this much at once and at the most. The export has the rest. */
const PAGE_MESSAGES = 60;
const OPENING_CHARS = 600;
const MOST_CHARS = 30_000;

function Text({ text, code }: { text: string; code: boolean }) {
  const kind = code ? "code" : undefined;
  if (text.length <= OPENING_CHARS * 1.3) return <pre class={kind}>{text}</pre>;
  return (
    <>
      <pre class={kind}>{sliceText(text, 0, OPENING_CHARS)}</pre>
      <details>
        <summary class="soft">{counted(text.length - OPENING_CHARS, "more character")}</summary>
        <pre class={kind}>{sliceText(text, OPENING_CHARS, MOST_CHARS)}</pre>
        {text.length > MOST_CHARS && <p class="soft">The export has the rest.</p>}
      </details>
    </>
  );
}

function Speaker({ message: { role, name, position } }: { message: TranscriptMessage }) {
  return (
    <div class="soft">
      <b>{name ? `${role} (${name})` : role}</b> #{position + 1}
    </div>
  );
}

/** The first page of `messages`, with a link to the transcript for the others. */
export function Messages({ messages, path }: { messages: readonly TranscriptMessage[]; path: string }) {
  const next = messages[PAGE_MESSAGES];
  return (
    <ol class="messages">
      {messages.slice(0, PAGE_MESSAGES).map((message) => (
        <li class={message.role}>
          <Speaker message={message} />
          <Text text={message.text} code={message.role === "tool"} />
          {message.calls.map((call) => (
            <Text text={`${call.name}(${call.arguments})`} code />
          ))}
          {message.media.map(({ kind }) => (
            <div class="soft">[{kind}]</div>
          ))}
          {message.opaque && <div class="soft">[an item that only the provider can read]</div>}
        </li>
      ))}
      {next && (
        <li>
          <a href={`${path}/transcript?from=${next.hash}`}>
            {counted(messages.length - PAGE_MESSAGES, "more message")}
          </a>
        </li>
      )}
    </ol>
  );
}

export function Matches({ matches, path }: { matches: readonly Match[]; path: string }) {
  return (
    <ol class="messages">
      {matches.slice(0, PAGE_MESSAGES).map(({ message, before, hit, after }) => (
        <li class={message.role}>
          <Speaker message={message} />
          <pre>
            {before}
            <mark>{hit}</mark>
            {after} <a href={`${path}/transcript?from=${message.hash}`}>Read on</a>
          </pre>
        </li>
      ))}
      {matches.length > PAGE_MESSAGES && (
        <li class="soft">These are the first {PAGE_MESSAGES}. Add a word to narrow them down.</li>
      )}
    </ol>
  );
}

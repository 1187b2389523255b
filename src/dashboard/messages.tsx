// Lists of stored messages.
import type { Child } from "hono/jsx";
import type { Match } from "../archive/search/matches.js";
import { pairResults } from "../history/pairs.js";
import type { TranscriptMessage } from "../history/transcript.js";
import { counted } from "./figures.js";
import { MessageBody, Speaker } from "./message.js";
import { messagePath } from "./paths.js";
import { Marked } from "./text.js";

export const PAGE_MESSAGES = 60;

interface Stretch {
  branch: readonly TranscriptMessage[];
  from: number;
  to?: number | undefined;
  /** The conversation's. */
  path: string;
  query?: string | undefined;
  /** What to say beside a message's number. */
  noteOn?(message: TranscriptMessage): Child;
}

/** The first page of a stretch of a branch, with a link to the transcript for the rest. */
export function Messages({ branch, from, to = branch.length, path, query, noteOn }: Stretch) {
  const end = Math.min(to, from + PAGE_MESSAGES);
  const [pairs, next] = [pairResults(branch.slice(0, end)), end < to && branch[end]];
  return (
    <ol class="messages">
      {branch.slice(from, end).map((message, at) => (
        <li class={message.role}>
          <Speaker message={message} call={pairs.get(from + at)?.call}>
            <span>#{message.position + 1}</span>
            {noteOn?.(message)}
          </Speaker>
          <MessageBody message={message} query={at === 0 ? query : undefined} isTarget={at === 0} />
        </li>
      ))}
      {next && (
        <li>
          <a href={messagePath(path, next.hash)}>{counted(to - end, "more message")}</a>
        </li>
      )}
    </ol>
  );
}

export function Excerpt({
  match,
  path,
  query,
  children,
}: {
  match: Match;
  path: string;
  query: string;
  children?: Child;
}) {
  const { message, before, hit, after, marks } = match;
  return (
    <>
      <Speaker message={message}>
        <span>#{message.position + 1}</span>
        {children}
      </Speaker>
      <pre>
        <Marked text={before + hit + after} marks={marks} />{" "}
        <a href={messagePath(path, message.hash, query)}>Read on</a>
      </pre>
    </>
  );
}

export const Abandoned = () => <span class="tag warn">abandoned branch</span>;

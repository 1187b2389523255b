import { isFromPerson, wordsOf } from "../history/origins.js";
import { oneLine } from "../history/text.js";
import type { Transcript, TranscriptMessage } from "../history/transcript.js";
import { type Anchor, isAbandoned, type TurnRecord } from "../history/turn-record.js";
import { exact, Moment } from "./figures.js";
import { Frame } from "./frame.js";
import { Pager, type Visit } from "./layout.js";
import { Abandoned } from "./messages.js";
import { pathOf } from "./paths.js";
import { actionOf } from "./reasons.js";
import { openingOf } from "./text.js";

export const PAGE_TURNS = 100;
const PROMPT_CHARS = 56;
/** How far before a request's end the app's own notes may have pushed what it is about. */
const MOST_NOTES = 8;

export interface TurnRows {
  transcript: Transcript;
  /** Newest first. */
  turns: readonly TurnRecord[];
  /** By each turn's time. */
  anchors: ReadonlyMap<number, Anchor>;
}

/** What a request ends with: the person's words, or a tool's result. */
export function promptOf(byHash: ReadonlyMap<string, TranscriptMessage>, end: string): string {
  let message = byHash.get(end);
  for (let passed = 0; message && passed < MOST_NOTES; passed++) {
    const said =
      message.role === "tool" ? `Result: ${oneLine(message.text, 200)}` : isFromPerson(message) && wordsOf(message);
    const line = said && oneLine(said, 200);
    if (line) return line.length > PROMPT_CHARS ? `${openingOf(line, PROMPT_CHARS)} …` : line;
    message = byHash.get(message.parent ?? "");
  }
  return "";
}

export function TurnTable({ transcript: { messages, branch }, turns, anchors, path }: TurnRows & { path: string }) {
  const byHash = new Map(messages.map((message) => [message.hash, message]));
  const active = new Set(branch.map(({ hash }) => hash));
  return (
    <table>
      <thead>
        <tr>
          <th scope="col">Turn</th>
          <th scope="col">Action</th>
          <th scope="col" class="number wide">
            Received
          </th>
          <th scope="col" class="number">
            Sent
          </th>
          <th scope="col" class="number wide">
            Cached
          </th>
          <th scope="col" class="number wide">
            Time
          </th>
        </tr>
      </thead>
      <tbody>
        {turns.map((turn) => {
          const [{ number, at, received, sent, facts }, action] = [turn, actionOf(turn)];
          const [anchor, cached] = [anchors.get(at), facts?.usage.cached];
          return (
            <tr>
              <th scope="row">
                <a href={`${path}/turns/${number}`}>Turn {number}</a>{" "}
                {anchor && isAbandoned(anchor, active) && <Abandoned />}{" "}
                {anchor ? promptOf(byHash, anchor.end) : <span class="soft">no record</span>}
              </th>
              <td>
                <span class={`tag action-${action}`}>{action}</span>
              </td>
              <td class="number wide">{exact(received)}</td>
              <td class="number">{exact(sent)}</td>
              <td class="number wide">{cached === undefined ? "–" : exact(cached)}</td>
              <td class="number wide soft">
                <Moment at={at} seconds />
              </td>
            </tr>
          );
        })}
      </tbody>
    </table>
  );
}

export function TurnForm({ path, count }: { path: string; count: number }) {
  return (
    <form class="row" action={`${path}/turns`}>
      <label class="soft" for="turn">
        Go to turn
      </label>
      <input id="turn" name="turn" type="number" min={1} max={count} required />
      <button type="submit">Open</button>
    </form>
  );
}

export function TurnsPage({ visit, page, count, ...rows }: TurnRows & { visit: Visit; page: number; count: number }) {
  const path = pathOf(visit, rows.transcript.conversation);
  return (
    <Frame visit={visit} conversation={rows.transcript.conversation} section="Turns" title="Turns">
      <div class="row spread heading">
        <h2>Turns</h2>
        {count > 0 && <TurnForm path={path} count={count} />}
      </div>
      <div class="card">{count > 0 ? <TurnTable {...rows} path={path} /> : "It has had no turn yet."}</div>
      <Pager path={`${path}/turns`} page={page} more={page * PAGE_TURNS < count} />
    </Frame>
  );
}

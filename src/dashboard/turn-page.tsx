import type { Changes } from "../archive/changes.js";
import type { Seen } from "../archive/seen.js";
import { whyNoRecord } from "../archive/turns.js";
import { branchTo, type Transcript } from "../history/transcript.js";
import { type Anchor, isAbandoned, type TurnRecord } from "../history/turn-record.js";
import { CacheNote, ChangeList } from "./changes.js";
import { counted, exact, Facts, listed, Moment, Tile } from "./figures.js";
import { Frame } from "./frame.js";
import type { Visit } from "./layout.js";
import { Abandoned, Messages } from "./messages.js";
import { pathOf } from "./paths.js";
import { Prompt, prefixEndPath } from "./prompt.js";
import { actionOf, actionText, degradationText } from "./reasons.js";
import { Text } from "./text.js";
import { promptOf } from "./turn-table.js";
import { WindowBar } from "./window-bar.js";

const MOST_SETTINGS = 100;

interface Subject {
  visit: Visit;
  transcript: Transcript;
  turn: TurnRecord;
  before: TurnRecord | undefined;
  isLatest: boolean;
  seen: Seen | undefined;
  changes: Changes | undefined;
  anchor: Anchor | undefined;
  page: number;
}

export function TurnPage({ visit, transcript, turn, before, isLatest, seen, changes, anchor, page }: Subject) {
  const { conversation, checkpoints, branch, messages } = transcript;
  const { number, facts } = turn;
  const path = pathOf(visit, conversation);
  const turnPath = `${path}/turns/${number}`;
  const checkpoint = checkpoints.find(({ id }) => id === facts?.checkpoint);
  const answered = branchTo(messages, anchor?.reply ?? "");
  const abandoned = anchor && isAbandoned(anchor, new Set(branch.map(({ hash }) => hash)));
  return (
    <Frame visit={visit} conversation={conversation} section="Turns" title={`Turn ${number}`}>
      <div class="row spread heading">
        <div>
          <h2>
            Turn {number} {abandoned && <Abandoned />}
          </h2>
          {anchor && <div>{promptOf(new Map(messages.map((one) => [one.hash, one])), anchor.end)}</div>}
          <Facts of={[facts?.model, <Moment at={turn.at} seconds />]} />
        </div>
        <nav class="row" aria-label="Turns">
          {before && (
            <a class="button" rel="prev" href={`${path}/turns/${before.number}`}>
              ← Turn {before.number}
            </a>
          )}
          {!isLatest && (
            <a class="button" rel="next" href={`${path}/turns/${number + 1}`}>
              Turn {number + 1} →
            </a>
          )}
          {seen && (
            <a class="button" href={`${turnPath}/request`}>
              Request as sent
            </a>
          )}
        </nav>
      </div>
      <Figures turn={turn} />
      <div class="stack">
        {facts && <WindowBar facts={facts} turn={turn} linked={seen !== undefined} />}
        {!seen && <p class="card">{whyNoRecord(turn)}</p>}
        {seen && (
          <div class="pair even">
            <section class="card">
              <h2>{before ? `What changed since turn ${before.number}` : "What changed"}</h2>
              <ChangeList changes={changes} turn={turn} before={before} />
            </section>
            <section class="card">
              <h2>Prompt cache</h2>
              <CacheNote seen={seen} changes={changes} turn={turn} end={prefixEndPath(seen, changes, turnPath, page)} />
            </section>
          </div>
        )}
      </div>
      {seen && (
        <>
          <div class="row spread heading">
            <h2 id="prompt">What the model got</h2>
            <div class="row">
              {checkpoint && <a href={`${path}?checkpoint=${checkpoint.id}#checkpoints`}>About its checkpoint</a>}
              <a href="#reply">To the reply</a>
            </div>
          </div>
          <div class="card">
            <Prompt seen={seen} changes={changes} checkpoint={checkpoint} path={path} turnPath={turnPath} page={page} />
          </div>
          <h2 id="reply">What it answered</h2>
          <div class="card">
            {answered.length > 0 ? (
              <Messages
                branch={answered}
                from={answered.findIndex(({ hash }) => hash === anchor?.end) + 1}
                path={path}
              />
            ) : (
              "No reply was stored: it was empty, or it broke off."
            )}
          </div>
          <h2>The request's other members</h2>
          <dl class="card facts">
            {seen.settings.slice(0, MOST_SETTINGS).map(({ name, json }) => (
              <>
                <dt>{name}</dt>
                <dd>
                  <Text text={json} code />
                </dd>
              </>
            ))}
          </dl>
        </>
      )}
    </Frame>
  );
}

function Figures({ turn }: { turn: TurnRecord }) {
  const [{ sent, received, length, facts }, action] = [turn, actionOf(turn)];
  const { degradations = [], retries = 0, observed, usage } = facts ?? {};
  const would = observed ? "Pleat only observed. It would have said: " : "";
  return (
    <dl class="tiles">
      <Tile name="Action" value={observed ? "none" : action}>
        {observed ? would + action : listed(degradations.map(degradationText)) || actionText(action)}
        {retries > 0 && `, after ${counted(retries, "refused attempt")}`}
      </Tile>
      <Tile name="From the client" value={exact(received)}>
        tokens in {counted(length, "message")}
      </Tile>
      <Tile name={observed ? "Would have been sent" : "Sent to the model"} value={exact(sent)}>
        tokens, by Pleat's count
      </Tile>
      <Tile name="The upstream's count" value={usage?.input === undefined ? "–" : exact(usage.input)}>
        {usage?.input === undefined ? (facts ? "it reported none" : "not recorded") : "tokens read"}
        {usage?.output !== undefined && `, and ${exact(usage.output)} written`}
      </Tile>
    </dl>
  );
}

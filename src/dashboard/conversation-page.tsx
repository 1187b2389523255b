import type { Savings } from "../archive/savings.js";
import type { Seen } from "../archive/seen.js";
import type { Checkpoint } from "../history/checkpoint.js";
import { hasPrefix } from "../history/identity.js";
import { branchOf, type Transcript } from "../history/transcript.js";
import type { OwnCall, TurnRecord } from "../history/turn-record.js";
import { Chart } from "./chart.js";
import { Checkpoints, usesOf } from "./checkpoints.js";
import { counted, listed, money, percent, short, Tile } from "./figures.js";
import { Frame } from "./frame.js";
import type { Visit } from "./layout.js";
import { Messages } from "./messages.js";
import { pathOf } from "./paths.js";
import { Prompt } from "./prompt.js";
import { TRANSCRIPTS_OFF } from "./reasons.js";
import { TurnForm, type TurnRows, TurnTable } from "./turn-table.js";

/** The checkpoint that the page is about, and the turn whose tail it shows. Either may be missing. */
export interface Focus {
  checkpoint: Checkpoint | undefined;
  turn: TurnRecord | undefined;
}

interface Subject {
  visit: Visit;
  /** The latest turns, and all of them, oldest first. */
  rows: TurnRows;
  turns: readonly TurnRecord[];
  calls: readonly OwnCall[];
  savings: Savings;
  focus: Focus;
  seen: Seen | undefined;
}

/** A `chosen` checkpoint with the first turn that used it, and else the conversation as it stands. */
export function focusOf(
  { conversation, checkpoints, branch }: Transcript,
  turns: readonly TurnRecord[],
  chosen?: string,
): Focus {
  const named = checkpoints.find(({ id }) => id === chosen);
  if (named) return { checkpoint: named, turn: usesOf(named, turns)[0] };
  const latest = turns.at(-1);
  const standing = checkpoints.findLast(
    (made) =>
      made.generation <= conversation.generation && (branch.length === 0 || hasPrefix(branch, made.cut, made.hash)),
  );
  // A command has compacted since.
  if (conversation.generation > (latest?.generation ?? 0)) return { checkpoint: standing, turn: undefined };
  const used = checkpoints.find(({ id }) => id === latest?.facts?.checkpoint);
  return { checkpoint: used ?? standing ?? checkpoints.at(-1), turn: latest };
}

export function ConversationPage({ visit, rows, turns, calls, savings, focus, seen }: Subject) {
  const { transcript } = rows;
  const path = pathOf(visit, transcript.conversation);
  const { checkpoint, turn } = focus;
  return (
    <Frame visit={visit} conversation={transcript.conversation} section="Overview">
      <Figures transcript={transcript} turns={turns} savings={savings} />
      {turns.length > 1 && <Chart turns={turns} path={path} />}
      {turns.length > 0 && (
        <>
          <div class="row spread heading">
            <h2>
              {turns.length > rows.turns.length
                ? `The latest ${rows.turns.length} of ${counted(turns.length, "turn")}`
                : "Turns"}
            </h2>
            {turns.length > 1 && <TurnForm path={path} count={turns.length} />}
          </div>
          <section class="card scroll low" tabindex={0} aria-label="Turns">
            <TurnTable {...rows} path={path} />
          </section>
        </>
      )}
      {checkpoint && (
        <Checkpoints transcript={transcript} checkpoint={checkpoint} path={path} turns={turns} calls={calls} />
      )}
      {turn && seen ? (
        <>
          <div class="row spread heading">
            <h2 id="tail-shown">
              {turn.facts?.checkpoint ? "The tail" : "The messages"} as turn {turn.number} sent{" "}
              {turn.facts?.checkpoint ? "it" : "them"}
            </h2>
            <a href={`${path}/turns/${turn.number}`}>All that the model got</a>
          </div>
          <div class="card">
            <Prompt seen={seen} path={path} turnPath={`${path}/turns/${turn.number}`} onlyTail />
          </div>
        </>
      ) : (
        <StoredTail transcript={transcript} checkpoint={checkpoint} path={path} />
      )}
      <p>
        <a href={`${path}/transcript`}>The full transcript</a>
      </p>
    </Frame>
  );
}

/** With no record to go by, it says nothing of what a model got. */
function StoredTail({
  transcript,
  checkpoint,
  path,
}: {
  transcript: Transcript;
  checkpoint: Checkpoint | undefined;
  path: string;
}) {
  const branch = checkpoint ? branchOf(transcript, checkpoint) : transcript.branch;
  const { cut = 0, historyLength: to = branch.length } = checkpoint ?? {};
  const stored = branch.length >= (checkpoint ? to : transcript.conversation.head.length);
  return (
    <>
      <h2 id="tail-shown">{checkpoint ? "The tail that it left, as stored" : "Messages, as stored"}</h2>
      <div class="card">
        {checkpoint && cut >= to ? (
          "It left no tail: it folded every message that there was."
        ) : stored ? (
          <Messages branch={branch} from={cut} to={to} path={path} />
        ) : (
          `${TRANSCRIPTS_OFF}.`
        )}
      </div>
    </>
  );
}

function Figures({ transcript, turns, savings }: Pick<Subject, "turns" | "savings"> & { transcript: Transcript }) {
  const { head, generation } = transcript.conversation;
  const { ownTokens, tokensNotSent, share, dollars, unpriced } = savings;
  const latest = turns.at(-1);
  const tooLarge = turns.filter((turn) => turn.received > turn.window).length;
  const compactions = (
    <Tile name="Compactions" value={String(generation)}>
      {ownTokens > 0 && `${short(ownTokens)} tokens in Pleat's own calls`}
    </Tile>
  );
  if (!latest)
    return (
      <dl class="tiles">
        <Tile name="Messages" value={String(head.length)} />
        {compactions}
        <Tile name="Turns" value="0">
          no turn has gone through Pleat yet
        </Tile>
      </dl>
    );
  return (
    <dl class="tiles">
      <Tile name="Window filled" value={percent(latest.sent / latest.window)}>
        {short(latest.sent)} of {short(latest.window)} tokens on turn {latest.number}
      </Tile>
      <Tile name="Whole history" value={short(latest.received)}>
        tokens in that turn's {counted(latest.length, "message")}
      </Tile>
      {compactions}
      <Tile name="Tokens not sent" value={short(tokensNotSent)}>
        over {counted(turns.length, "turn")}
        {tooLarge > 0 && `, ${tooLarge} too large to send whole`}
      </Tile>
      <Tile name="Cost saved" value={dollars === undefined ? percent(share) : money(dollars)}>
        {dollars === undefined ? "at usual price ratios, " : share !== undefined && `${percent(share)}, `}net of own
        calls and lost caching
        {unpriced.length > 0 && `. No price is known for ${listed(unpriced)}`}
      </Tile>
    </dl>
  );
}

// One checkpoint of a conversation: when and why it was made, what it says, and what it replaced.
import { type Checkpoint, PART_KINDS } from "../history/checkpoint.js";
import { hasPrefix } from "../history/identity.js";
import { branchOf, type Transcript } from "../history/transcript.js";
import type { OwnCall, TurnRecord } from "../history/turn-record.js";
import { counted, exact, Moment, numbers } from "./figures.js";
import { CheckpointText, Formatted } from "./formatted.js";
import { Abandoned, Messages } from "./messages.js";
import { failureText, TRANSCRIPTS_OFF, TRIGGERS } from "./reasons.js";

interface Subject {
  transcript: Transcript;
  checkpoint: Checkpoint;
  path: string;
}

export function Checkpoints(props: Subject & { turns: readonly TurnRecord[]; calls: readonly OwnCall[] }) {
  const { transcript, checkpoint, path, turns, calls } = props;
  const { id, kind, cut, tokens, trigger, ratio = 1, failure, flushFailed, createdAt } = checkpoint;
  const { checkpoints, branch } = transcript;
  // Pleat plans each of its own for some window.
  const isForeign = checkpoint.window === 0;
  const own = calls.filter(
    ({ folded, at }) => folded === (checkpoint.storedHash ?? checkpoint.hash) && at <= createdAt,
  );
  return (
    <>
      <h2 id="checkpoints">Checkpoints</h2>
      <nav class="row steps" aria-label="Checkpoints">
        {checkpoints.map((other, at) => (
          <a href={`${path}?checkpoint=${other.id}#checkpoints`} aria-current={other.id === id ? "true" : undefined}>
            {at + 1}
          </a>
        ))}
      </nav>
      <dl class="card facts">
        <dt>What</dt>
        <dd>
          A {kind} of {counted(cut, "message")}, in {counted(tokens * ratio, "token")}.{" "}
          {branch.length > 0 && !hasPrefix(branch, cut, checkpoint.hash) && <Abandoned />}
        </dd>
        <dt>When and why</dt>
        <dd>
          <Moment at={createdAt} seconds />.{" "}
          {isForeign ? "It came with an import." : `It was made ${TRIGGERS[trigger]}.`}
        </dd>
        <dt>Size of the view</dt>
        <dd>
          <Sizes checkpoint={checkpoint} turns={turns} />
        </dd>
        {kind === "digest" && (
          <>
            <dt>Why no summary</dt>
            <dd>Extracts stand in for one, since {failure ? failureText(failure) : "none was to be had"}.</dd>
          </>
        )}
        <dt>Used by</dt>
        <dd>
          <Uses {...props} turns={turns} />
        </dd>
        {own.length > 0 && (
          <>
            <dt>Calls</dt>
            <dd>
              <Calls calls={own} />
              {flushFailed && <div>The memory flush gave up.</div>}
            </dd>
          </>
        )}
      </dl>
      <Fold transcript={transcript} checkpoint={checkpoint} path={path} />
    </>
  );
}

export const usesOf = ({ id }: Checkpoint, turns: readonly TurnRecord[]) =>
  turns.filter(({ facts }) => facts?.checkpoint === id);

/** One that was made ahead comes into use some turns later, when the view has grown. */
function Sizes({ checkpoint, turns }: { checkpoint: Checkpoint; turns: readonly TurnRecord[] }) {
  const { tokensBefore, tokensAfter, ratio = 1 } = checkpoint;
  const [first] = usesOf(checkpoint, turns);
  const before = first && turns[first.number - 2];
  const after = tokensAfter === undefined ? "" : `, and ${exact(tokensAfter * ratio)} after`;
  const sizes = [
    tokensBefore > 0 && `About ${exact(tokensBefore * ratio)} tokens before${after}, when it was made.`,
    before &&
      `Turn ${before.number} sent ${exact(before.sent)}, and turn ${first.number} with it ${exact(first.sent)}.`,
  ];
  return <>{sizes.filter(Boolean).join(" ") || "Not known."}</>;
}

function Uses({ checkpoint, turns, path }: Subject & { turns: readonly TurnRecord[] }) {
  const uses = usesOf(checkpoint, turns);
  const [first, last] = [uses[0], uses.at(-1)];
  const link = ({ number }: TurnRecord) => <a href={`${path}/turns/${number}`}>turn {number}</a>;
  if (!first || !last) {
    const unknown = turns.some(({ facts, at }) => !facts && at >= checkpoint.createdAt);
    return <>{unknown ? "The turns of its time have no record." : "No turn so far."}</>;
  }
  if (first === last) return <>Only {link(first)}.</>;
  return (
    <>
      {counted(uses.length, "turn")}, from {link(first)} to {link(last)}.
    </>
  );
}

const MOST_CALLS = 12;

function Calls({ calls }: { calls: readonly OwnCall[] }) {
  return (
    <>
      {calls.slice(0, MOST_CALLS).map(({ purpose, model, usage: { input = 0, cached, output = 0 }, failure }) => (
        <div>
          {purpose === "summary" ? "Summary" : "Notes"} by {model}
          {input > 0 &&
            `: ${exact(input)} tokens read${cached ? `, ${exact(cached)} of them cached,` : ""} and ${exact(output)} written`}
          . {failure && <span class="warn">Failed: {failureText(failure)}.</span>}
        </div>
      ))}
      {calls.length > MOST_CALLS && <div class="soft">And {counted(calls.length - MOST_CALLS, "more call")}.</div>}
    </>
  );
}

function Fold({ transcript, checkpoint, path }: Subject) {
  const branch = branchOf(transcript, checkpoint);
  const from =
    transcript.checkpoints.findLast(({ cut, hash }) => cut < checkpoint.cut && hasPrefix(branch, cut, hash))?.cut ?? 0;
  const { text: whole, parts } = checkpoint;
  const textOf = (name: string) =>
    parts?.flatMap(([kind, start, end]) => (kind === name ? whole.slice(start, end) : [])).join("\n\n");
  return (
    <div class="pair">
      <div class="card stack scroll" tabindex={0}>
        {!parts && (
          <section>
            <h3>text</h3>
            <CheckpointText text={whole} checkpoint={checkpoint} />
          </section>
        )}
        {PART_KINDS.map((name) => {
          const text = textOf(name);
          return (
            text && (
              <section>
                <h3>{name}</h3>
                {name === "ledger" ? <pre>{text}</pre> : <Formatted text={text} />}
              </section>
            )
          );
        })}
      </div>
      <section class="card scroll" tabindex={0} aria-label="The messages that it replaced">
        <h3>
          It replaced {from > 0 && "the one before, and "}
          {numbers(from, checkpoint.cut)}
        </h3>
        {branch.length < checkpoint.cut ? (
          `${TRANSCRIPTS_OFF}.`
        ) : (
          <Messages branch={branch} from={from} to={checkpoint.cut} path={path} />
        )}
      </section>
    </div>
  );
}

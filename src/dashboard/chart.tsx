import type { TurnRecord } from "../history/turn-record.js";
import { counted, short } from "./figures.js";

/** Past this ratio between the window and the history, a linear axis would flatten one of them. */
const LOPSIDED = 5;
/** A longer conversation has one link for several turns. */
const MOST_COLUMNS = 200;

/** The first of 1, 2, 5, 10, … that is at least `value`. */
function round(value: number): number {
  const power = 10 ** Math.floor(Math.log10(value));
  return power * ([1, 2, 5].find((step) => step * power >= value) ?? 10);
}

function Key({ line, children }: { line: string; children: string }) {
  return (
    <span>
      <svg width="20" height="12" aria-hidden="true">
        {line === "fold" ? <circle class="fold" cx="10" cy="6" r="4" /> : <path class={line} d="M1 6h18" />}
      </svg>
      {children}
    </span>
  );
}

/** Placed in percentages, so that it fills any width while its text keeps its size. It takes two turns or more. */
export function Chart({ turns, path: home }: { turns: readonly TurnRecord[]; path: string }) {
  const most = (read: (turn: TurnRecord) => number) =>
    turns.reduce((largest, turn) => Math.max(largest, read(turn)), 1);
  const [history, window] = [most((turn) => turn.received), most((turn) => turn.window)];
  const top = Math.max(history, window);
  const bent = top / Math.min(history, window) > LOPSIDED;
  const x = (index: number) => ((index / (turns.length - 1)) * 100).toFixed(2);
  const y = (tokens: number) => (100 - (tokens / top) ** (bent ? 0.5 : 1) * 100).toFixed(2);
  const path = (read: (turn: TurnRecord) => number) =>
    `M${turns.map((turn, index) => `${x(index)} ${y(read(turn))}`).join("L")}h0`;
  const ticks = bent ? [top / 100, top / 15, top / 2.5].map(round) : [1, 2, 3, 4].map((step) => step * round(top / 4));
  const folds = turns.flatMap((turn, index) =>
    turn.generation > (turns[index - 1]?.generation ?? 0) ? [{ turn, index }] : [],
  );
  const step = Math.ceil(turns.length / MOST_COLUMNS);
  const about = ({ number, sent, received }: TurnRecord) => `Turn ${number}: ${short(sent)} sent of ${short(received)}`;
  const tip = (text: string) => (
    <text class="tip" x="100%" y="-10" text-anchor="end">
      {text}
    </text>
  );
  const label = `Tokens received and sent over ${counted(turns.length, "turn")}, with ${counted(folds.length, "compaction")}. At most ${short(history)} were received and ${short(most((turn) => turn.sent))} sent, in a window of ${short(window)}.`;

  return (
    <figure class="card">
      <figcaption class="soft">
        <Key line="received">Tokens received</Key> <Key line="sent">Sent to the model</Key>{" "}
        <Key line="window">Window</Key> <Key line="fold">Compaction</Key>
        {bent && " The axis is a square root."}
      </figcaption>
      <svg class="chart" aria-label={label}>
        <svg viewBox="0 0 100 100" preserveAspectRatio="none" aria-hidden="true">
          <path class="under" d={`${path((turn) => turn.sent)}V100H${x(0)}`} />
          {ticks
            .filter((tokens) => tokens <= top)
            .map((tokens) => (
              <path class="grid" vector-effect="non-scaling-stroke" d={`M0 ${y(tokens)}H100`} />
            ))}
          <path
            class="window"
            d={`M0 ${y(turns[0]?.window ?? 0)}${turns.map((turn, index) => `H${x(index)}V${y(turn.window)}`).join("")}H100`}
          />
          <path class="received" d={path((turn) => turn.received)} />
          <path class="sent" d={path((turn) => turn.sent)} />
        </svg>
        {ticks
          .filter((tokens) => tokens <= top)
          .map((tokens) => (
            <text y={`${y(tokens)}%`} dy="-4">
              {short(tokens)}
            </text>
          ))}
        {turns.map((turn, index) => {
          const [from, to] = [Math.max(0, index - step / 2), Math.min(turns.length - 1, index + step / 2)];
          // The keyboard has the markers and the list of turns, and need not pass through every one of these.
          return (
            index % step === 0 && (
              <a class="column" href={`${home}/turns/${turn.number}`} tabindex={-1} aria-label={about(turn)}>
                <rect x={`${x(from)}%`} width={`${x(to - from)}%`} height="100%" />
                {tip(about(turn))}
              </a>
            )
          );
        })}
        {folds.map(({ turn, index }) => {
          const text = `Compaction ${turn.generation}. ${about(turn)}`;
          return (
            <a href={`${home}/turns/${turn.number}`} aria-label={text}>
              <circle class="reach" cx={`${x(index)}%`} cy={`${y(turn.sent)}%`} r="12" />
              <circle class="fold" cx={`${x(index)}%`} cy={`${y(turn.sent)}%`} r={folds.length > 40 ? 2.5 : 4.5} />
              {tip(text)}
            </a>
          );
        })}
        <text y="100%" dy="20">
          Turn 1
        </text>
        <text x="100%" y="100%" dy="20" text-anchor="end">{`Turn ${turns.length}`}</text>
      </svg>
    </figure>
  );
}

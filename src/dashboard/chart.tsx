import type { TurnRecord } from "../history/conversation.js";
import { counted, short } from "./figures.js";

/** Past this ratio between the window and the history, a linear axis would flatten one of them. */
const LOPSIDED = 5;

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

/** Placed in percentages, so that it fills any width while its text keeps its size. */
export function Chart({ turns }: { turns: readonly TurnRecord[] }) {
  const most = (read: (turn: TurnRecord) => number) =>
    turns.reduce((largest, turn) => Math.max(largest, read(turn)), 1);
  const [history, window] = [most((turn) => turn.received), most((turn) => turn.window)];
  const top = Math.max(history, window);
  const bent = top / Math.min(history, window) > LOPSIDED;
  const x = (index: number) => (turns.length > 1 ? (index / (turns.length - 1)) * 100 : 50).toFixed(2);
  const y = (tokens: number) => (100 - (tokens / top) ** (bent ? 0.5 : 1) * 100).toFixed(2);
  const path = (read: (turn: TurnRecord) => number) =>
    `M${turns.map((turn, index) => `${x(index)} ${y(read(turn))}`).join("L")}h0`;
  const ticks = bent ? [top / 100, top / 15, top / 2.5].map(round) : [1, 2, 3, 4].map((step) => step * round(top / 4));
  const folds = turns.flatMap((turn, index) =>
    turn.generation > (turns[index - 1]?.generation ?? 0) ? [{ turn, index }] : [],
  );
  const label = `Tokens received and sent over ${counted(turns.length, "turn")}, with ${counted(folds.length, "compaction")}. At most ${short(history)} were received and ${short(most((turn) => turn.sent))} sent, in a window of ${short(window)}.`;

  return (
    <figure class="card">
      <figcaption class="soft">
        <Key line="received">Tokens received</Key> <Key line="sent">Sent to the model</Key>{" "}
        <Key line="window">Window</Key> <Key line="fold">Compaction</Key>
        {bent && " The axis is a square root."}
      </figcaption>
      <svg class="chart" role="img" aria-label={label}>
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
        {folds.map(({ turn, index }) => (
          <circle class="fold" cx={`${x(index)}%`} cy={`${y(turn.sent)}%`} r={folds.length > 40 ? 2.5 : 4.5}>
            <title>{`Compaction ${turn.generation}, turn ${index + 1}: ${short(turn.sent)} sent of ${short(turn.received)}`}</title>
          </circle>
        ))}
        <text y="100%" dy="20">
          Turn 1
        </text>
        {turns.length > 1 && <text x="100%" y="100%" dy="20" text-anchor="end">{`Turn ${turns.length}`}</text>}
      </svg>
    </figure>
  );
}

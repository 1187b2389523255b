import { type TurnFacts, type TurnFigures, WINDOW_PARTS } from "../history/turn-record.js";
import { exact, percent } from "./figures.js";

/** What filled a window. With `linked`, each part leads to its place in the prompt. */
export function WindowBar({ facts, turn, linked }: { facts: TurnFacts; turn: TurnFigures; linked: boolean }) {
  const [{ parts, usage, observed }, { window, cacheable, cacheableUnchanged }] = [facts, turn];
  const cached = usage.cached ?? (observed ? cacheableUnchanged : cacheable);
  const total = WINDOW_PARTS.reduce((sum, part) => sum + parts[part], 0);
  const share = (tokens: number) => `${((tokens / Math.max(window, total, 1)) * 100).toFixed(2)}%`;
  const startOf = (at: number) => WINDOW_PARTS.slice(0, at).reduce((sum, part) => sum + parts[part], 0);
  return (
    <figure class="card">
      <figcaption class="row spread">
        <h2>What filled the window</h2>
        <span class="soft">
          {exact(total)} of {exact(window)} tokens, {percent(total / window)}
        </span>
      </figcaption>
      <svg class="bar" aria-hidden="true">
        {WINDOW_PARTS.map((part, at) => (
          <rect class={`part-${part}`} x={share(startOf(at))} width={share(parts[part])} height="100%" />
        ))}
      </svg>
      <svg class="bar thin part-cached" aria-hidden="true">
        <rect
          width={share(Math.min(total, usage.cached && usage.input ? (cached / usage.input) * total : cached))}
          height="100%"
        />
      </svg>
      <dl class="legend">
        {WINDOW_PARTS.map((part) => (
          <div class={`part-${part}${parts[part] > 0 ? "" : " unused"}`}>
            <dt>{linked && parts[part] > 0 ? <a href={`#${part}`}>{part}</a> : part}</dt>
            <dd>{exact(parts[part])}</dd>
          </div>
        ))}
        <div class="part-cached">
          <dt>{usage.cached === undefined ? "cacheable, by estimate" : "cached"}</dt>
          <dd>{exact(cached)}</dd>
        </div>
      </dl>
    </figure>
  );
}

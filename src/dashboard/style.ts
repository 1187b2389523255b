export const STYLE = `
:root {
  color-scheme: light dark;
  --page: #f6f6f3; --card: #fff; --ink: #1d2125; --soft: #5b636b; --line: #dedfda;
  --accent: #0b6e66; --wash: #dcefec; --whole: #8a9199; --warn: #a8500f; --danger: #b3261e; --mark: #ffe58a; --warm: #fbeedd;
  --system: #4f6bd8; --tools: #9757c8; --instructions: #c9487f; --checkpoint: #0f9488; --quotes: #d9930d; --tail: #9aa3ab;
}
@media (prefers-color-scheme: dark) {
  :root {
    --page: #131618; --card: #1b1f22; --ink: #e7e9ea; --soft: #a1a9b0; --line: #30363b;
    --accent: #5fd0c3; --wash: #17352f; --whole: #838c94; --warn: #f0a861; --danger: #ff8f87; --mark: #6b5400; --warm: #38291a;
    --system: #8098f5; --tools: #c08ceb; --instructions: #ee82b0; --checkpoint: #45c4b6; --quotes: #e9b44c; --tail: #6d767e;
  }
}
* { box-sizing: border-box; }
body { margin: 0; background: var(--page); color: var(--ink); font: 15px/1.5 system-ui, sans-serif; }
body > header, main { max-width: 1120px; margin: 0 auto; padding: 14px 20px; }
main { padding-bottom: 60px; overflow-wrap: break-word; }
h1 { font-size: 1.35rem; line-height: 1.3; margin: 0; overflow-wrap: anywhere; }
h1 a { color: inherit; text-decoration: none; }
h2 { font-size: 1.1rem; margin: 32px 0 10px; overflow-wrap: anywhere; min-width: 0; }
.card h2 { font-size: .95rem; margin: 0 0 6px; }
.heading { margin: 28px 0 10px; }
.heading h2 { margin: 0; }
.toolbar + .heading, .toolbar + h2 { margin-top: 18px; }
h3 { font-size: .8rem; margin: 0 0 6px; color: var(--soft); text-transform: uppercase; letter-spacing: .04em; }
a { color: var(--accent); }
:focus-visible { outline: 2px solid var(--accent); outline-offset: 2px; }
pre { margin: 0; white-space: pre-wrap; overflow-wrap: anywhere; tab-size: 2; font: 13px/1.5 ui-monospace, monospace; }
code { font: .9em ui-monospace, monospace; }
mark { background: var(--mark); color: inherit; border-radius: 2px; scroll-margin-top: 30vh; }
time, .unbroken { white-space: nowrap; }
summary { cursor: pointer; color: var(--accent); }
input, button, .button {
  font: inherit; color: inherit; padding: 7px 12px; border: 1px solid var(--line); border-radius: 7px;
  background: var(--card); text-decoration: none; cursor: pointer;
}
input { cursor: text; min-width: 0; flex: 1; border-color: var(--whole); }
.brand { display: flex; gap: 8px; align-items: center; font-weight: 700; font-size: 1.1rem; color: var(--ink); text-decoration: none; }
.brand path { fill: none; stroke: var(--accent); stroke-width: 2.5; stroke-linejoin: round; stroke-linecap: round; }
.row { display: flex; flex-wrap: wrap; gap: 8px 10px; align-items: center; }
.spread { justify-content: space-between; }
.soft { color: var(--soft); font-size: .88rem; overflow-wrap: anywhere; }
.warn { color: var(--warn); }
.danger { color: var(--danger); }
.skip { position: absolute; left: -999px; }
.skip:focus { left: 8px; top: 8px; }
.card { background: var(--card); border: 1px solid var(--line); border-radius: 10px; padding: 16px; margin: 0; min-width: 0; }
.stack { display: grid; gap: 12px; align-content: start; grid-template-columns: minmax(0, 1fr); }
.narrow { max-width: 640px; margin: 40px auto; }
.narrow p, .card > ul, .card > p { margin: 0; }
.card > ul { padding-left: 18px; }
.done { margin-bottom: 16px; background: var(--wash); }
.search { flex-wrap: nowrap; min-width: 0; }
input[type=number] { flex: none; width: 84px; }
.toolbar { margin-top: 12px; padding-bottom: 10px; border-bottom: 1px solid var(--line); }
.tabs { gap: 4px; }
.tabs a { padding: 7px 12px; border-radius: 7px; color: var(--soft); font-weight: 600; text-decoration: none; }
.tabs a[aria-current] { background: var(--wash); color: var(--accent); }
.tag { padding: 1px 8px; border-radius: 99px; background: var(--wash); color: var(--accent); font-size: .78rem; font-weight: 600; white-space: nowrap; }
.tag.warn, .action-degraded, .action-recovered { background: var(--warm); color: var(--warn); }
.action-none, .action-reused { background: var(--page); color: var(--soft); }
.facts { display: grid; grid-template-columns: fit-content(40%) minmax(0, 1fr); gap: 4px 20px; align-items: baseline; margin: 0; }
.facts dt { color: var(--soft); overflow-wrap: anywhere; }
.facts dd { margin: 0; overflow-wrap: anywhere; }
.steps { margin-bottom: 12px; }
.on-phone { display: none; }
.tiles { display: grid; grid-template-columns: repeat(auto-fit, minmax(150px, 1fr)); gap: 12px; margin: 16px 0 12px; }
.tiles dd { margin: 0; }
.tiles strong { display: block; font-size: 1.5rem; font-variant-numeric: tabular-nums; }
.pair { display: grid; grid-template-columns: repeat(2, minmax(0, 1fr)); gap: 12px; align-items: start; margin-top: 12px; }
.even { align-items: stretch; margin: 0; }
table { width: 100%; border-collapse: collapse; font-variant-numeric: tabular-nums; }
th, td { padding: 9px 8px; text-align: left; }
thead th { color: var(--soft); font-size: .8rem; font-weight: 600; }
tbody tr { border-top: 1px solid var(--line); }
tbody th { font-weight: 400; overflow-wrap: anywhere; }
tbody th a, .title { font-weight: 600; text-decoration: none; }
:is(tbody th a, .title):hover { text-decoration: underline; }
.number { text-align: right; white-space: nowrap; }
.fill { vertical-align: middle; margin-right: 6px; border-radius: 4px; background: var(--line); fill: var(--accent); }
.steps a { padding: 3px 11px; border: 1px solid var(--line); border-radius: 99px; text-decoration: none; background: var(--card); }
.steps a[aria-current] { background: var(--accent); color: var(--card); border-color: var(--accent); }
.messages { list-style: none; margin: 0; }
.messages:not(.card) { padding: 0; }
.messages > li { padding: 9px 0; border-top: 1px solid var(--line); overflow-wrap: anywhere; }
.messages > li:first-child { border: 0; padding-top: 0; }
:is(.messages, .system) pre { font: inherit; font-size: .93rem; }
.messages .code { font: 13px/1.5 ui-monospace, monospace; }
.user > .speaker b { color: var(--accent); }
div.system { padding-bottom: 10px; border-bottom: 1px solid var(--line); }
.speaker { gap: 2px 10px; }
.excerpt { margin-top: 6px; padding-left: 12px; border-left: 2px solid var(--line); }
.long:has(> [open]) > pre { display: none; }
.call { margin-top: 6px; padding: 6px 10px; border-radius: 7px; background: var(--page); }
.call dl { display: grid; grid-template-columns: fit-content(30%) minmax(0, 1fr); gap: 2px 12px; margin: 0; }
.call dt { color: var(--soft); font: 13px/1.5 ui-monospace, monospace; }
.call dd { margin: 0; }
.cut { margin: 6px 0; padding: 6px 10px; border: 1px dashed var(--warn); border-radius: 7px; background: var(--warm); }
.cut summary, .own { color: var(--warn); }
.cut del { text-decoration: none; color: var(--soft); }
.named { align-items: start; gap: 2px 18px; }
.named [open] { flex-basis: 100%; }
.named summary { font: 13px/1.8 ui-monospace, monospace; overflow-wrap: anywhere; }
.prose { overflow-wrap: anywhere; }
.prose h4 { margin: 10px 0 2px; }
.prose :is(p, ul, ol, blockquote, pre) { margin: 2px 0; }
.prose ul { list-style: disc; }
.prose :is(ul, ol) { padding-left: 22px; }
.prose > :first-child { margin-top: 0; }
.prose blockquote { padding-left: 12px; border-left: 2px solid var(--line); }
.part-system { --part: var(--system); }
.part-tools { --part: var(--tools); }
.part-instructions { --part: var(--instructions); }
.part-checkpoint { --part: var(--checkpoint); }
.part-quotes { --part: var(--quotes); }
.part-tail { --part: var(--tail); }
.prompt > li[class*=part-] { padding-left: 14px; box-shadow: inset 3px 0 var(--part); }
.prompt > .prefix-end { display: flex; gap: 12px; align-items: center; color: var(--accent); font-weight: 600; scroll-margin-top: 40vh; }
.prefix-end::before, .prefix-end::after { content: ""; flex: 1; min-width: 12px; border-top: 2px dashed; }
.bar { display: block; width: 100%; height: 30px; margin: 6px 0 12px; border-radius: 6px; background: var(--page); outline: 1px solid var(--line); }
.thin { height: 5px; margin-top: -7px; background: none; outline: none; }
.part-cached { --part: var(--ink); }
.legend .part-cached::before { height: 4px; }
.bar rect { fill: var(--part); }
.legend { display: flex; flex-wrap: wrap; gap: 6px 26px; margin: 0; font-size: .93rem; }
.legend div { display: flex; gap: 7px; align-items: center; }
.legend div::before { content: ""; width: 11px; height: 11px; border-radius: 3px; background: var(--part); }
.legend dd { margin: 0; font-weight: 600; }
.legend a { color: inherit; }
.legend .unused, .unused dd { color: var(--soft); font-weight: 400; }
.scroll { max-height: 760px; overflow-y: auto; }
.low { max-height: 300px; padding-block: 0; }
.low thead th { position: sticky; top: 0; background: var(--card); }
.chart { width: 100%; height: 260px; margin: 26px 0 30px; overflow: visible; display: block; font-size: 12px; }
.chart svg { overflow: visible; }
.chart text { fill: var(--soft); stroke: var(--card); stroke-width: 4; paint-order: stroke; }
.grid { stroke: var(--line); }
.received, .sent { fill: none; stroke-width: 2; vector-effect: non-scaling-stroke; stroke-linejoin: round; stroke-linecap: round; }
.received { stroke: var(--whole); }
.sent { stroke: var(--accent); stroke-width: 2.5; }
.under { fill: var(--wash); }
.window { fill: none; stroke: var(--warn); stroke-width: 1.5; stroke-dasharray: 6 4; vector-effect: non-scaling-stroke; }
.fold { fill: var(--card); stroke: var(--accent); stroke-width: 2; }
.reach, .column rect { fill: transparent; }
.column:hover rect { fill: var(--accent); opacity: .15; }
.chart .tip { display: none; fill: var(--ink); }
.chart a:is(:hover, :focus) .tip { display: block; }
.chart:has(a:hover) a:not(:hover) .tip { display: none; }
.chart a:focus { outline: none; }
.chart a:focus .reach { stroke: var(--accent); stroke-width: 2; }
.chart a:is(:hover, :focus) .fold { fill: var(--accent); }
figcaption svg { margin-right: 5px; }
figcaption span { white-space: nowrap; margin-right: 8px; }
@media (max-width: 720px) {
  body > header, main { padding-inline: 12px; }
  .pair { grid-template-columns: minmax(0, 1fr); }
  .tiles { grid-template-columns: repeat(2, minmax(0, 1fr)); }
  .tiles > :last-child:nth-child(odd) { grid-column: 1 / -1; }
  h1 { font-size: 1.15rem; }
  .tiles strong { font-size: 1.15rem; }
  .search, .toolbar > * { flex: 1 1 100%; }
  .toolbar .search { flex-basis: 0; }
  .toolbar .search button { display: none; }
  .heading .button { padding-inline: 8px; font-size: .88rem; }
  .on-phone { display: block; }
  .facts { grid-template-columns: minmax(0, 1fr); gap: 0; }
  .facts dd { margin-bottom: 8px; }
  th, td { padding-inline: 4px; }
  .wide { display: none; }
  .card { padding: 12px; }
  .low { padding-block: 0; }
}
`;

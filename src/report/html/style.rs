pub const STYLE: &str = r"
:root { color-scheme: light dark; --ink: light-dark(#1b2130, #e4e8f0); --dim: light-dark(#5a6478, #9aa4b8);
  --page: light-dark(#f5f6f9, #12151c); --card: light-dark(#fff, #1b202b); --line: light-dark(#dde1ea, #313949);
  --narrow: light-dark(#2f66d0, #5b8ef0); --wide: light-dark(#a85f00, #d9932f);
  --reused: light-dark(#b4c9f0, #34496f);
  --good: light-dark(#1d7a4a, #2f9c63); --bad: light-dark(#c22f3b, #e2535f) }
body { margin: 0; background: var(--page); color: var(--ink); font: 15px/1.5 system-ui, sans-serif }
main { max-width: 1100px; margin: auto; padding: 16px 24px 48px }
h1 { margin: 12px 0 0 } h2 { margin: 0; font-size: 18px }
code, pre, svg { font: 13px/1.5 ui-monospace, monospace }
pre { margin: 4px 0 8px; overflow-x: auto }
section, .tiles > div { background: var(--card); border: 1px solid var(--line); border-radius: 8px; padding: 14px 18px }
section { margin-top: 16px }
.note { margin: 0 0 10px } .note, .aside, th, .tiles, .axis { color: var(--dim) } .aside { margin-left: 1em }
.tiles { display: flex; flex-wrap: wrap; gap: 12px; margin-top: 12px } .tiles > div { flex: 1 1 120px }
.tiles b { display: block; font-size: 24px; color: var(--ink) }
.scroll { max-height: 560px; overflow: auto }
table { width: 100%; border-collapse: collapse }
th { position: sticky; top: 0; z-index: 1; background: var(--card); font-weight: 500 }
th, td { padding: 5px 14px 5px 0; text-align: left; vertical-align: top; border-bottom: 1px solid var(--line) }
td, summary { overflow-wrap: anywhere } td pre { white-space: pre-wrap } td { min-width: 6em }
summary { cursor: pointer } details > :not(summary) { margin-left: 20px }
svg { width: 100% } svg text { fill: var(--ink) } svg rect { fill: var(--page); stroke: var(--line) }
path { fill: none; stroke: var(--narrow); opacity: .45 } path.wide { stroke: var(--wide) }
svg g:hover path { opacity: 1 } svg g:hover rect { stroke: var(--ink) }
.track { position: relative; height: 22px; min-width: 160px; margin: 2px 0; background: var(--page) }
.bar { position: absolute; top: 0; bottom: 0; box-sizing: border-box; overflow: hidden; white-space: nowrap;
  background: var(--narrow); color: #fff; font-size: 12px; line-height: 22px; text-indent: 5px; border-radius: 3px }
.bar.wide { background: var(--wide) } .bar.succeeded { background: var(--good) }
.bar.failed { background: var(--bad) } .bar.cancelled { background: var(--dim) }
.timeline .bar { min-width: 3px; border-right: 1px solid var(--card) } .timeline td:first-child { width: 6em }
.axis { display: flex; justify-content: space-between; margin: 0 14px 0 calc(6em + 14px) }
.trial { display: grid; grid-auto-flow: column; grid-template-columns: minmax(0, 3fr); grid-auto-columns: minmax(0, 2fr);
  gap: 4px 24px; padding: 6px 0; border-top: 1px solid var(--line); overflow-wrap: anywhere }
.trial .track { height: 14px; min-width: 0; margin: 4px 0 2px } .trial .bar { border-radius: 0 }
.remark, .legend, .lane { color: var(--dim); font-size: 13px } .remark.failed { color: var(--bad) }
.lane { display: flex } .lane .track { flex: 1; background: none } .lane span { min-width: 5em; text-align: right }
.legend { display: flex; flex-wrap: wrap; gap: 2px 18px; margin-bottom: 10px }
.legend i { display: inline-block; width: 11px; height: 11px; margin-right: 6px; background: var(--narrow) }
.legend .wide { background: var(--wide) } .legend .reused, .bar.reused { background: var(--reused) }
.legend .etp, .bar.etp { background: var(--good) } .legend .full, .bar.full { background: var(--dim) }
@media (max-width: 700px) { main { padding: 8px 10px 32px } .trial { display: block } }
.verdict { margin: 12px 0 0; padding: 8px 14px; border-left: 4px solid var(--dim); background: var(--card);
  white-space: pre-wrap } .verdict.succeeded { border-color: var(--good) } .verdict.failed { border-color: var(--bad) }
";

#pragma once

// The style sheet that the HTML report embeds, with a light and a dark theme.

namespace kerncheck {

inline constexpr const char* kPageStyle = R"css(
:root { color-scheme: light dark; --ink: #1f2328; --faint: #59636e; --page: #fff; --panel: #f6f8fa;
  --rule: #d1d9e0; --red: #cf222e; --blue: #4078c0; --best: #8fe0a6; --good: #d5f5de;
  --fair: #fff1b8; --poor: #ffd9ad; --bad: #ffd0d0; }
@media (prefers-color-scheme: dark) {
  :root { --ink: #e6edf3; --faint: #9ba5b0; --page: #0d1117; --panel: #161b22; --rule: #3d444d;
    --red: #ff6b6b; --blue: #5c9bea; --best: #1d6b35; --good: #14361f; --fair: #4d4110;
    --poor: #5e3813; --bad: #6b1f24; }
}
body { font: 15px/1.5 system-ui, sans-serif; color: var(--ink); background: var(--page);
  max-width: 68rem; margin: 0 auto; padding: 1rem; overflow-wrap: anywhere; }
section { border-top: 1px solid var(--rule); margin-top: 1.5rem; }
h3 { font-size: 1rem; margin: 1rem 0 .4rem; }
a { color: var(--blue); }
.badge { color: #fff; border-radius: 4px; padding: .1em .5em; font-size: .8em; white-space: nowrap; }
.PASS { background: #1a7f37; } .FAIL { background: #cf222e; }
.INCONCLUSIVE { background: #9a6700; } .KNOWN { background: #59636e; }
.finding { border: 1px solid var(--rule); border-radius: 6px; padding: 0 1rem .5rem; margin: 1rem 0; }
dl { display: grid; grid-template-columns: max-content minmax(0, 1fr); gap: .1rem 1rem; }
dt, figcaption { color: var(--faint); } dd { margin: 0; white-space: pre-wrap; }
pre, .source { font: 13px/1.45 ui-monospace, monospace; }
pre { background: var(--panel); padding: .6rem; white-space: pre-wrap; user-select: all; }
summary { cursor: pointer; margin: .6rem 0; } summary span { padding: 0 .35em; }
table { border-collapse: collapse; } .index td { padding: .15rem .8rem .15rem 0; }
.wide { overflow-x: auto; overflow-wrap: normal; }
.matrix { font-size: 13px; white-space: nowrap; }
.matrix td, .matrix th { border: 2px solid var(--page); padding: .15rem .5rem; font-weight: normal; }
.matrix td { text-align: center; } .matrix th { text-align: left; }
.regimes td, .regimes th { padding: 0 .3rem; }
.regimes tr:first-child th { vertical-align: bottom; padding: .2rem 0; }
.regimes th span { writing-mode: vertical-rl; transform: rotate(180deg); }
.exact { background: var(--best); } .standard, .kept, .tags, .ran { background: var(--good); }
.fast, .unrun { background: var(--fair); } .storage { background: var(--poor); }
.broken { background: var(--bad); } .skipped { background: var(--panel); color: var(--faint); }
.source { width: 100%; margin: .4rem 0; white-space: pre; }
.source th { width: 3em; text-align: right; padding-right: 1em; color: var(--faint); font-weight: normal; }
figure { margin: 1rem 0; } figcaption { font-size: 13px; }
svg { max-width: 100%; font-size: 11px; } svg text { fill: var(--ink); } .graph svg { font-size: 12px; }
.bar { fill: var(--blue); } .grid { stroke: var(--rule); } .wrong { fill: var(--red); }
.right, .node { fill: var(--panel); stroke: var(--rule); }
.edge { fill: none; stroke: var(--faint); }
.marked { stroke: var(--red); stroke-width: 2; } .node.marked { fill: var(--bad); }
.model svg { max-width: none; display: block; } .model .faint { fill: var(--faint); }
.model .red { fill: var(--red); font-weight: 600; } .model .band { fill: var(--bad); opacity: .55; }
.float { fill: #f0a23b; } .bits8 { fill: #3f83d8; } .bits4 { fill: #8b5cd6; } .bits16 { fill: #2aa9a0; }
.unsigned8 { fill: #7dbdf0; } .minifloat { fill: #4caf50; } .lost { stroke: var(--red); stroke-width: 3; }
.predicted { stroke: var(--faint); stroke-width: 2; } .partial { fill: var(--page); stroke: var(--blue); }
.layers td { text-align: left; } .layers tr:nth-child(even) { background: var(--panel); }
.layers tr.broken { background: var(--bad); }
)css";

}  // namespace kerncheck

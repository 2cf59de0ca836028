#include "analysis/report/html/page.hpp"

namespace ranksweep {

// The series colours are Okabe and Ito's, which stay apart in the common kinds of colour blindness.
std::string_view page_style() {
  return R"css(
:root { color-scheme: light dark; --page: #fff; --card: #f7f8fa; --ink: #1b1f24; --muted: #59636e;
  --grid: #dde1e6; --blue: #0072b2; --red: #c85200; --amber: #c98a00; }
@media (prefers-color-scheme: dark) {
  :root { --page: #11151a; --card: #1a2027; --ink: #e6eaee; --muted: #9aa5b1;
    --grid: #303942; --blue: #3d9be0; --red: #f0782a; --amber: #f0c040; }
}
.s0 { color: var(--blue); } .s1 { color: var(--red); } .s2 { color: #009e73; }
.s3 { color: #cc79a7; } .s4 { color: var(--amber); } .s5 { color: #6cc5f0; }
.s6 { color: var(--ink); }
.d1 { --dash: 6 4; } .d2 { --dash: 1.5 3.5; } .d3 { --dash: 9 3 2 3; }

body { margin: 0; background: var(--page); color: var(--ink); font: 15px/1.45 system-ui, sans-serif; }
main { max-width: 1500px; margin: auto; padding: 16px clamp(10px, 3vw, 32px) 48px;
  overflow-wrap: anywhere; }
h1 { font-size: 24px; margin: 0 0 8px; }
h2 { font-size: 20px; margin: 32px 0 8px; border-bottom: 1px solid var(--grid); }
h3 { font-size: 15px; margin: 22px 0 8px; }
p { margin: 4px 0; }
a { color: var(--blue); }
nav { display: flex; flex-wrap: wrap; gap: 4px 16px; margin-top: 12px; }
summary { cursor: pointer; margin-top: 6px; }
.muted, summary, th, dd { color: var(--muted); }
.outcome { font-size: 18px; font-weight: 600; }
.outcome.bad, .notes.bad h3 { color: var(--red); }

.notes { margin: 12px 0; padding: 8px 12px; background: var(--card);
  border-left: 4px solid var(--muted); }
.notes.bad { border-color: var(--red); }
.notes h3 { margin: 0; }
dl { margin: 0; max-height: 18em; overflow: auto; font-size: 14px; }
dd { margin-left: 16px; white-space: pre-wrap; font: 13px/1.5 ui-monospace, monospace; }

.scroll { overflow-x: auto; }
table { border-collapse: collapse; font-size: 14px; font-variant-numeric: tabular-nums; }
th, td { padding: 0 8px; height: 22px; text-align: right; white-space: nowrap;
  border-bottom: 1px solid var(--grid); }
.text { text-align: left; }
.prose td, .prose th { white-space: normal; min-width: 6em; vertical-align: top; }
tr:hover td { background: var(--card); }
.worse, .missing, .broken { color: var(--red); font-weight: 600; }
.better { color: var(--blue); font-weight: 600; }
.scale { text-align: center; }
.interval { display: block; width: 160px; fill: currentColor; }
.interval rect { fill: var(--grid); }
.interval path { stroke: currentColor; stroke-width: 2; }
.interval .zero { stroke: var(--muted); stroke-width: 1; }

.charts { display: grid; gap: 12px; grid-template-columns: repeat(auto-fill, minmax(min(100%, 340px), 1fr));
  content-visibility: auto; contain-intrinsic-size: auto 320px; }
figure { margin: 0; padding: 8px 6px; background: var(--card); border-radius: 6px; min-width: 0; }
figcaption { padding: 0 6px; font-size: 13px; font-weight: 600; }
figure > svg { display: block; width: 100%; font-size: 11px; }
figure text { fill: var(--muted); }
.end { text-anchor: end; }
.middle { text-anchor: middle; }
.grid { stroke: var(--grid); fill: none; }
.level { stroke: var(--muted); }
.line { fill: none; stroke: currentColor; stroke-width: 1.8; stroke-dasharray: var(--dash, none); }
.band { fill: currentColor; opacity: .18; }
.dots { fill: currentColor; }
.faint { color: var(--muted); opacity: .45; }
.faint .line { stroke-width: .8; }
.faint .band { display: none; }
.key { display: flex; flex-wrap: wrap; gap: 0 12px; padding: 0 6px; font-size: 12px; }
.key svg { width: 26px; height: 10px; margin-right: 4px; }
.probe { outline: none; }
.probe > rect { fill: transparent; }
.probe:hover > rect, .probe:focus > rect { fill: #8882; }
.tip { display: none; pointer-events: none; font-family: ui-monospace, monospace; font-size: 10px; }
.probe:hover .tip, svg:not(:hover) .probe:focus .tip { display: block; }
.tip rect { fill: var(--page); stroke: var(--grid); }
.tip text { fill: var(--ink); white-space: pre; }
.matrix { max-width: 620px; margin-top: 12px; }
.pair-ok { fill: var(--blue); } .pair-slow { fill: var(--red); }
.pair-dead { fill: var(--ink); } .pair-wrong { fill: #cc79a7; }
.heat { fill: var(--red); }
.heat rect:hover { stroke: var(--ink); }
)css";
}

}  // namespace ranksweep

// Draws a memory's decay with uPlot, which is loaded when the first curve is shown.
import { LEVELS, day } from "./format.js";
import { html, useEffect, useRef } from "./lib.js";
import { colour, theme } from "./theme.js";

const HEIGHT = 190;
const YEAR_MILLISECONDS = 365 * 86_400_000;
let loading;

function library() {
  loading ??= new Promise((loaded) => {
    const sheet = { rel: "stylesheet", href: new URL("vendor/uplot/uPlot.min.css", import.meta.url) };
    document.head.append(Object.assign(document.createElement("link"), sheet, { onload: loaded }));
  }).then(() => import("./vendor/uplot/uPlot.esm.js"));
  return loading;
}

function draw(Plot, box, { now, points }) {
  const all = [...points, now].sort((one, other) => new Date(one.at) - new Date(other.at));
  const today = all.indexOf(now);
  const axis = { stroke: colour("soft"), grid: { stroke: colour("line"), width: 1 }, ticks: { show: false } };
  const line = { stroke: colour("accent"), width: 2, points: { show: false } };
  const span = new Date(all.at(-1).at) - new Date(all[0].at);
  // The ticks are at the browser's midnights, so their labels use the browser's time zone.
  const date = span > YEAR_MILLISECONDS ? { month: "short", year: "numeric" } : { month: "short", day: "numeric" };
  const dates = (_, ticks) => ticks.map((at) => new Date(at * 1000).toLocaleDateString(undefined, date));
  const options = {
    width: box.clientWidth,
    height: HEIGHT,
    legend: { show: false },
    cursor: { show: false },
    scales: { y: { range: [0, 100] } },
    axes: [
      { ...axis, space: 70, size: 30, values: dates },
      { ...axis, size: 34 },
    ],
    series: [
      {},
      { ...line, fill: colour("accent-wash") },
      { ...line, dash: [5, 4] },
      { points: { show: true, size: 10, fill: colour("accent") }, stroke: colour("accent") },
    ],
  };
  const part = (has) => all.map((point, index) => (has(index) ? point.salience : null));
  const columns = [part((n) => n <= today), part((n) => n >= today), part((n) => n === today)];
  return new Plot(options, [all.map((point) => new Date(point.at) / 1000), ...columns], box);
}

function outlook({ now, points }) {
  const last = points.at(-1);
  const next = points.find((point) => new Date(point.at) > new Date(now.at) && point.level !== now.level);
  if (!next && Math.round(last.salience) === Math.round(now.salience)) return "It fades no further.";
  const shorter = next ? `is shown as ${LEVELS[next.level].toLowerCase()} by ${day(next.at)}, and ` : "";
  return `Left alone, it ${shorter}falls to ${Math.round(last.salience)} by ${day(last.at)}.`;
}

export function Curve({ curve }) {
  const box = useRef();
  useEffect(() => {
    let plot;
    let isUnmounted = false;
    const sizes = new ResizeObserver(() => plot?.setSize({ width: box.current?.clientWidth, height: HEIGHT }));
    library().then(({ default: Plot }) => {
      if (isUnmounted) return;
      plot = draw(Plot, box.current, curve);
      sizes.observe(box.current);
    });
    return () => {
      isUnmounted = true;
      sizes.disconnect();
      plot?.destroy();
    };
  }, [curve, theme.use()]);

  return html`
    <figure class="curve">
      <div ref=${box} aria-hidden="true"></div>
      <figcaption class="soft">${outlook(curve)} Its text always stays.</figcaption>
    </figure>
  `;
}

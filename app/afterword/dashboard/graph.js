// Draws a graph with Cytoscape, which is loaded when the first one is shown.
import { html, useEffect, useRef, useState } from "./lib.js";
import { colour, theme } from "./theme.js";

const MAX_ZOOM_TO_FIT = 1.15;
const PADDING = 28;
const MIN_FONT_PIXELS = 10;
const GAP = 36;

function baseStyle() {
  const label = {
    color: colour("ink"),
    "font-family": getComputedStyle(document.body).fontFamily,
    "font-size": 12,
    "text-valign": "bottom",
    "text-margin-y": 4,
    "text-outline-color": colour("surface"),
    "text-outline-width": 2,
    "min-zoomed-font-size": 7,
  };
  return [
    { selector: "node", style: label },
    { selector: "edge", style: { "line-color": colour("edge"), width: 1.5, "curve-style": "straight" } },
  ];
}

/**
 * A node's data has `hint`, which is shown under the pointer, and `link`. `style` is a function.
 * Without a `layout`, the nodes keep their positions.
 */
export function Graph({ elements, style, layout, label }) {
  const box = useRef();
  const [graph, setGraph] = useState();
  const [hint, setHint] = useState();
  const colours = theme.use();

  useEffect(() => {
    let instance;
    let isUnmounted = false;
    import("./vendor/cytoscape/cytoscape.esm.min.mjs").then(({ default: cytoscape }) => {
      if (isUnmounted) return;
      instance = cytoscape({ container: box.current, userZoomingEnabled: false, autounselectify: true });
      instance.on("tap", "node[link]", (event) => (location.hash = event.target.data("link")));
      instance.on("mouseover", "node", (event) => setHint(event.target.data("hint")));
      instance.on("mouseout", "node", () => setHint(null));
      instance.on("zoom", () => keepLegible(instance));
      instance.on("resize", () => fit(instance));
      setGraph(instance);
    });
    return () => {
      isUnmounted = true;
      instance?.destroy();
    };
  }, []);

  useEffect(() => {
    graph?.style([...baseStyle(), ...style()]);
  }, [graph, colours]);

  useEffect(() => {
    if (!graph) return;
    graph.elements().remove();
    setHint(null);
    graph.add(structuredClone(elements));
    if (layout) {
      graph.layout({ ...layout, animate: false, fit: false }).run();
      pack(graph);
    }
    fit(graph);
    box.current.dataset.nodes = graph.nodes().length;
  }, [graph, JSON.stringify(elements)]);

  const zoom = (by) => () => {
    graph.zoom({ level: graph.zoom() * by, renderedPosition: { x: graph.width() / 2, y: graph.height() / 2 } });
  };
  return html`
    <figure class="graph">
      <div class="canvas ${hint ? "pointing" : ""}" ref=${box} role="img" aria-label=${label}></div>
      <div class="row zoom" inert=${!graph}>
        <button aria-label="Zoom in" onClick=${zoom(1.4)}>+</button>
        <button aria-label="Zoom out" onClick=${zoom(1 / 1.4)}>−</button>
        <button onClick=${() => fit(graph)}>Fit</button>
      </div>
      ${
        hint &&
        html`
          <figcaption>${hint}</figcaption>
        `
      }
    </figure>
  `;
}

/** Turns unconnected components on their sides and packs them in rows, because a layout leaves them far apart. */
function pack(graph) {
  const parts = graph
    .elements()
    .components()
    .map((part) => {
      const { w, h } = part.nodes().boundingBox({ includeLabels: false });
      if (h > w) part.nodes().positions((node) => ({ x: node.position("y"), y: node.position("x") }));
      return { nodes: part.nodes(), box: part.boundingBox() };
    });
  parts.sort((one, other) => other.box.h - one.box.h);
  const area = parts.reduce((sum, { box }) => sum + (box.w + GAP) * (box.h + GAP), 0);
  const width = Math.sqrt((area * graph.width()) / graph.height());
  let [x, y, bottom] = [0, 0, 0];
  for (const { nodes, box } of parts) {
    if (x > 0 && x + box.w / 2 > width) [x, y] = [0, bottom + GAP];
    bottom = Math.max(bottom, y + box.h);
    const shift = { x: x - box.x1, y: y - box.y1 };
    x += box.w + GAP;
    nodes.shift(shift);
  }
}

/** Keeps entity and axis labels readable at any zoom. Other labels vanish as the graph shrinks. */
function keepLegible(graph) {
  graph.nodes(".entity, .label").style("font-size", Math.max(13, MIN_FONT_PIXELS / graph.zoom()));
}

function fit(graph) {
  graph.fit(undefined, PADDING);
  keepLegible(graph);
  // The labels may have grown, so the graph is fitted again.
  graph.fit(undefined, PADDING);
  graph.zoom(Math.min(graph.zoom(), MAX_ZOOM_TO_FIT));
  graph.center();
}

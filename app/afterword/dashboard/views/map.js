// The memory as a whole: its strongest memories by tier, level and project, with their links.
import { get } from "../api.js";
import { LEVELS, TIERS, count, headline, projectName } from "../format.js";
import { Graph } from "../graph.js";
import { html } from "../lib.js";
import { Loaded, useLoad } from "../loading.js";
import { Line, Strength } from "../memories.js";
import { Empty, Heading } from "../parts.js";
import { here, href } from "../route.js";
import { colour } from "../theme.js";

const EACH_TIER = 100;
const LISTED = 8;
const HUES = 6;
const CELL = { width: 210, height: 170 };
const GOLDEN_ANGLE = Math.PI * (3 - Math.sqrt(5));
const COLUMNS = ["L0", "L1", "L2", "L3"];

/** `hues` has the largest projects. Global memories, and the other projects', are grey. */
function elementsOf(memories, links, hues) {
  const cells = new Map();
  for (const own of memories)
    cells.set(`${own.tier} ${own.level}`, [...(cells.get(`${own.tier} ${own.level}`) ?? []), own]);
  const rows = Object.keys(TIERS);
  const nodes = [...cells.values()].flatMap((cell) =>
    // A sunflower's spiral: the strongest in the middle, and none on top of another.
    cell.map((own, place) => {
      const step = Math.min(28, 72 / Math.sqrt(cell.length));
      const [radius, angle] = [place && step * Math.sqrt(place + 0.6), place * GOLDEN_ANGLE];
      const size = (step / 28) * (16 + own.salience / 7);
      return {
        data: {
          id: own.id,
          size,
          hue: hues.indexOf(own.project),
          hint: headline(own),
          link: href("memory", { id: own.id }),
        },
        classes: own.pinned ? "memory pinned" : "memory",
        position: {
          x: CELL.width * COLUMNS.indexOf(own.level) + radius * Math.cos(angle),
          y: CELL.height * rows.indexOf(own.tier) + radius * Math.sin(angle),
        },
      };
    }),
  );
  const fixed = (classes, label, x, y) => ({
    classes,
    data: { label },
    grabbable: false,
    position: { x: x * CELL.width, y: y * CELL.height },
  });
  const shown = new Set(memories.map((own) => own.id));
  return [
    ...rows.flatMap((_, y) => COLUMNS.map((__, x) => fixed("cell", "", x, y))),
    ...COLUMNS.map((level, x) => fixed("label", LEVELS[level], x, -0.58)),
    ...rows.map((tier, y) => fixed("label", TIERS[tier], -0.72, y)),
    ...nodes,
    ...links
      .filter((link) => shown.has(link.source) && shown.has(link.id))
      .map((link) => ({ data: { source: link.source, target: link.id, width: 1 + 3 * link.weight } })),
  ];
}

function style() {
  const hues = Array.from({ length: HUES }, (_, hue) => colour(`hue-${hue}`));
  const grey = colour("soft");
  const behind = { events: "no", "z-index-compare": "manual", "z-index": 0 };
  const size = { width: CELL.width - 8, height: CELL.height - 8 };
  return [
    { selector: ".cell", style: { ...behind, ...size, shape: "round-rectangle", "background-color": colour("page") } },
    {
      selector: ".label",
      style: {
        ...behind,
        label: "data(label)",
        "background-opacity": 0,
        "text-valign": "center",
        "font-size": 15,
        color: grey,
      },
    },
    { selector: "edge", style: { width: "data(width)", "z-index-compare": "manual", "z-index": 1 } },
    {
      selector: ".memory",
      style: {
        width: "data(size)",
        height: "data(size)",
        "background-color": (node) => hues[node.data("hue")] ?? grey,
      },
    },
    { selector: ".pinned", style: { "border-width": 3, "border-color": colour("ink") } },
  ];
}

const Counts = ({ title, name, names, counts, query }) => html`
  <div class="counts" role="group" aria-label=${title}>
    <span class="soft">${title}</span>
    ${Object.entries(names).map(([own, words]) => {
      const isOn = query[name] === own;
      return html`
        <a class="chip" aria-current=${isOn ? "true" : null} href=${here({ [name]: isOn ? null : own })}>
          ${words}${" "}
          <b>${counts[own].toLocaleString()}</b>
        </a>
      `;
    })}
  </div>
`;

function Tier({ name, memories }) {
  const line = (own) => html`
    <${Line} memory=${own}><${Strength} memory=${own} /><//>
  `;
  const rest = memories.slice(LISTED);
  return html`
    <h2>${TIERS[name]}</h2>
    <div class="card">
      <ul class="lines">
        ${memories.slice(0, LISTED).map(line)}
      </ul>
      ${
        rest.length > 0 &&
        html`
          <details>
            <summary>${rest.length} more</summary>
            <ul class="lines">
              ${rest.map(line)}
            </ul>
          </details>
        `
      }
    </div>
  `;
}

function Brain({ brain, query, projects }) {
  if (!brain.stats.total) {
    return html`
      <${Empty} title="Nothing to map yet." command='afterword remember "Staging is reset every Monday"'>
        Turns and notes appear here, and drift right and down as they fade.
      <//>
    `;
  }
  const isChosen = (own) => [undefined, own.tier].includes(query.tier) && [undefined, own.level].includes(query.level);
  const memories = Object.keys(TIERS)
    .flatMap((tier) => brain[tier])
    .filter(isChosen);
  const largest = projects.toSorted((one, other) => other.memories - one.memories).slice(0, HUES);
  const hues = largest.map((own) => own.name);
  const levels = Object.fromEntries(COLUMNS.map((level) => [level, LEVELS[level]]));
  return html`
    <${Counts} title="Tier" name="tier" names=${TIERS} counts=${brain.stats.by_tier} query=${query} />
    <${Counts} title="Level" name="level" names=${levels} counts=${brain.stats.by_level} query=${query} />
    <div class="counts" role="group" aria-label="Projects">
      <span class="soft">Project</span>
      ${hues.map((name, hue) => {
        const isOn = query.project === name;
        return html`
          <a
            class="chip"
            title=${name}
            aria-current=${isOn ? "true" : null}
            href=${here({ project: isOn ? null : name })}
          >
            <i class="hue-${hue}"></i>
            ${projectName(name)}
          </a>
        `;
      })}
      <span class="chip plain">
        <i></i>
        ${projects.length > HUES ? "global, and others" : "global"}
      </span>
    </div>
    <${Graph}
      elements=${elementsOf(memories, brain.links, hues)}
      style=${style}
      layout=${{ name: "preset" }}
      label="The memories that are listed below, by tier and level"
    />
    <p class="soft">
      ${memories.length < brain.stats.total ? `${query.tier || query.level ? "" : "The strongest "}${memories.length} of ` : ""}${count(brain.stats.total, "memory", "memories")}.
      ${" "}A larger dot is stronger, a ring is a pin, and a line joins two that helped together.
    </p>
    ${Object.keys(TIERS).map((name) => {
      const own = memories.filter((memory) => memory.tier === name);
      return (
        own.length > 0 &&
        html`
          <${Tier} name=${name} memories=${own} />
        `
      );
    })}
  `;
}

export function MemoryMap({ query, user, projects }) {
  const asked = { project: query.project, limit: EACH_TIER };
  const state = useLoad(() => get(`/api/brain/${encodeURIComponent(user)}`, asked), asked);
  return html`
    <${Heading} title="Map" about="What is fresh, what has faded, and what belongs together." />
    <${Loaded} state=${state}>
      ${(brain) => html`
        <${Brain} ...${{ brain, query, projects }} />
      `}
    <//>
  `;
}

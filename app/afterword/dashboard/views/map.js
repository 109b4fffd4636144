// The Map view: the strongest memories by tier, level and project, with their links.
import { get } from "../api.js";
import { Chip, Empty, Heading } from "../components.js";
import { LEVELS, TIERS, count, headline, projectName } from "../format.js";
import { Graph } from "../graph.js";
import { html } from "../lib.js";
import { Loaded, useLoad } from "../loader.js";
import { Line, Strength, memoryLink } from "../memories.js";
import { here } from "../route.js";
import { colour } from "../theme.js";

const EACH_TIER = 100;
const LISTED = 8;
const HUES = 6;
const CELL = { width: 210, height: 170 };
const GOLDEN_ANGLE = Math.PI * (3 - Math.sqrt(5));
const ROWS = Object.keys(TIERS);
const COLUMNS = ["L0", "L1", "L2", "L3"];

/** `hues` lists the largest projects, which get a colour each. All other memories are grey. */
function elementsOf(memories, links, hues) {
  const cells = Map.groupBy(memories, (memory) => `${memory.tier} ${memory.level}`);

  const nodes = [...cells.values()].flatMap((cell) =>
    // A sunflower spiral puts the strongest in the middle, and lets no two overlap.
    cell.map((memory, index) => {
      const step = Math.min(28, 72 / Math.sqrt(cell.length));
      const [radius, angle] = [index && step * Math.sqrt(index + 0.6), index * GOLDEN_ANGLE];
      const size = (step / 28) * (16 + memory.salience / 7);
      return {
        data: {
          id: memory.id,
          size,
          hue: hues.indexOf(memory.project),
          hint: headline(memory),
          link: memoryLink(memory.id),
        },
        classes: memory.pinned ? "memory pinned" : "memory",
        position: {
          x: CELL.width * COLUMNS.indexOf(memory.level) + radius * Math.cos(angle),
          y: CELL.height * ROWS.indexOf(memory.tier) + radius * Math.sin(angle),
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
  const shown = new Set(memories.map((memory) => memory.id));
  return [
    ...ROWS.flatMap((_, y) => COLUMNS.map((__, x) => fixed("cell", "", x, y))),
    ...COLUMNS.map((level, x) => fixed("label column", LEVELS[level], x, -0.52)),
    ...ROWS.map((tier, y) => fixed("label row", TIERS[tier], -0.53, y)),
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
        width: 1,
        height: 1,
        "text-margin-y": 0,
        color: grey,
      },
    },
    { selector: ".column", style: { "text-valign": "top" } },
    { selector: ".row", style: { "text-valign": "center", "text-halign": "left" } },
    {
      selector: "edge",
      style: { width: "data(width)", "line-color": grey, "z-index-compare": "manual", "z-index": 1 },
    },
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

/** A chip that filters the map by a value, or removes that filter. */
function Toggle({ query, name, value, children, ...rest }) {
  const isOn = query[name] === value;
  return html`
    <${Chip} isOn=${isOn} href=${here({ [name]: isOn ? null : value })} ...${rest}>${children}<//>
  `;
}

const Group = ({ title, children }) => html`
  <div class="counted" role="group" aria-label=${title}>
    <span class="soft">${title}</span>
    <div class="counts">${children}</div>
  </div>
`;

function Legend({ stats, query, hues, hasOthers }) {
  const counted = (name, values, words, counts) =>
    values.map(
      (value) => html`
        <${Toggle} ...${{ query, name, value }}>
          ${words[value]}${" "}
          <b>${counts[value].toLocaleString()}</b>
        <//>
      `,
    );
  const isAmbiguous = (name) => hues.some((other) => other !== name && projectName(other) === projectName(name));
  const project = (name, hue) => html`
    <${Toggle} query=${query} name="project" value=${name} title=${name}>
      <i class="hue-${hue}"></i>
      ${isAmbiguous(name) ? name : projectName(name)}
    <//>
  `;
  return html`
    <${Group} title="Tier">${counted("tier", ROWS, TIERS, stats.by_tier)}<//>
    <${Group} title="Level">${counted("level", COLUMNS, LEVELS, stats.by_level)}<//>
    <${Group} title="Project">
      ${hues.map(project)}
      <span class="chip plain">
        <i></i>
        ${hasOthers ? "global, and others" : "global"}
      </span>
    <//>
  `;
}

function Tier({ name, memories }) {
  const line = (memory) => html`
    <${Line} memory=${memory}><${Strength} memory=${memory} /><//>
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

function caption(shown, total, isNarrowed) {
  const all = count(total, "memory", "memories");
  if (shown >= total) return all;
  return `${isNarrowed ? "" : "The strongest "}${shown} of ${all}`;
}

function Brain({ brain, query, projects }) {
  if (!brain.stats.total) {
    return html`
      <${Empty} title="Nothing to map yet." command='afterword remember "Staging is reset every Monday"'>
        Turns and notes appear here, and drift right and down as they fade.
      <//>
    `;
  }
  const tiers = ROWS.includes(query.tier) ? [query.tier] : ROWS;
  const level = COLUMNS.find((column) => column === query.level);
  const memories = tiers.flatMap((tier) => brain[tier]).filter((memory) => !level || memory.level === level);
  const largest = projects.toSorted((one, other) => other.memories - one.memories).slice(0, HUES);
  const hues = largest.map((project) => project.name);
  const byTier = [...Map.groupBy(memories, (memory) => memory.tier)];
  return html`
    <${Legend} stats=${brain.stats} query=${query} hues=${hues} hasOthers=${projects.length > HUES} />
    <${Graph}
      elements=${elementsOf(memories, brain.links, hues)}
      style=${style}
      label="The memories that are listed below, by tier and level"
    />
    <p class="soft">
      ${caption(memories.length, brain.stats.total, level || tiers !== ROWS)}.${" "} A larger dot is stronger, a ring is
      a pin, and a line joins two that helped together.
    </p>
    ${byTier.map(
      ([name, tierMemories]) => html`
        <${Tier} key=${name} name=${name} memories=${tierMemories} />
      `,
    )}
  `;
}

export function MemoryMap({ query, user, projects }) {
  const params = { project: query.project, limit: EACH_TIER };
  const state = useLoad(() => get(`/api/brain/${encodeURIComponent(user)}`, params), params);
  return html`
    <${Heading} title="Map" about="What is fresh, what has faded, and what belongs together." />
    <${Loaded} state=${state}>
      ${(brain) => html`
        <${Brain} ...${{ brain, query, projects }} />
      `}
    <//>
  `;
}

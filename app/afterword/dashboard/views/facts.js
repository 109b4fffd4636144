// The Facts view: what was true at a chosen time, as a graph of entities, and what replaced it since.
import { fetchMemories, get } from "../api.js";
import { Chip, Empty, Heading, Pager, Project } from "../components.js";
import { count, day, isoDay, moment, short } from "../format.js";
import { DateInput, Filters, Input } from "../forms.js";
import { Graph } from "../graph.js";
import { html, useEffect, useRef, useState } from "../lib.js";
import { Loaded, useLoad } from "../loader.js";
import { memoryLink } from "../memories.js";
import { go, here, href } from "../route.js";
import { colour } from "../theme.js";

const STEPS = 200;
const SETTLE_MILLISECONDS = 120;

/** Only an exact time means the same to both sides: the server parses more formats, and in its own zone. */
const isExact = (time) => /^\d{4}-.*T.*(Z|[+-]\d\d:\d\d)$/.test(time) && !Number.isNaN(Date.parse(time));

/** The slider that picks the time of the facts. Its right end is now, and it updates the URL once dragging pauses. */
function Slider({ since, at }) {
  const [start, end] = [new Date(since).getTime(), useRef(Date.now()).current];
  const placeOf = (time) => Math.round((STEPS * ((Date.parse(time) || end) - start)) / (end - start));
  const [held, setHeld] = useState(null);
  const timeOf = (place) =>
    place < STEPS ? new Date(Math.ceil(start + ((end - start) * place) / STEPS) + 1).toISOString() : null;
  useEffect(() => {
    if (held === null) return;
    const timer = setTimeout(() => {
      go(here({ at: timeOf(held) }), { replace: true });
      setHeld(null);
    }, SETTLE_MILLISECONDS);
    return () => clearTimeout(timer);
  }, [held]);
  const time = held === null ? at : timeOf(held);
  const words = isExact(time) ? moment(time) : short(time ?? "Now", 40);
  return html`
    <label class="field slider">
      <span>
        As of${" "}
        <b>${words}</b>
      </span>
      <input
        type="range"
        min="0"
        max=${STEPS}
        value=${held ?? placeOf(/^\d{4}-\d\d-\d\d$/.test(at) ? `${at}T23:59Z` : at)}
        aria-label="Time"
        aria-valuetext=${words}
        onInput=${(event) => setHeld(Number(event.target.value))}
      />
    </label>
  `;
}

/** The field that picks a day, which means that day's end. It shows the slider's day too. */
function Day({ at }) {
  // A year passes through 0002 and 0020 while it is typed.
  const pick = ({ target: { type, value } }) =>
    (type !== "date" || !value.startsWith("0")) && go(here({ at: value }), { replace: true });
  return html`
    <${DateInput} label="Day" name="at" max="9998-12-31" value=${isExact(at) ? isoDay(at) : at} onChange=${pick} />
  `;
}

const PAGE = 60;
// The layout is not randomised, so that the same facts give the same picture.
const LAYOUT = {
  name: "cose",
  randomize: false,
  nodeDimensionsIncludeLabels: true,
  idealEdgeLength: 20,
  nodeRepulsion: 9000,
  numIter: 600,
};

async function load(query) {
  const params = { project: query.project, entity: query.entity, as_of: query.at, cursor: query.cursor };
  const reply = await get("/api/facts", { ...params, limit: PAGE });
  return { ...reply, successors: await fetchMemories(reply.results.map((fact) => fact.superseded_by)) };
}

function elementsOf({ results, successors }) {
  const nodes = new Map();
  const edges = [];
  const add = (id, classes, data) => nodes.has(id) || nodes.set(id, { classes, data: { id, ...data } });
  const addFact = (fact, classes) => {
    add(fact.id, `fact ${classes}`, {
      label: short(fact.text, 56),
      hint: fact.text,
      link: memoryLink(fact.id),
    });
    for (const { name } of fact.entities ?? []) {
      const id = `entity ${name.toLowerCase()}`;
      add(id, "entity", { label: short(name, 30), hint: `All about ${name}`, link: here({ entity: name }) });
      edges.push({ data: { source: fact.id, target: id } });
    }
  };
  results.forEach((fact) => addFact(fact, fact.valid_to ? "ends" : ""));
  for (const fact of results) {
    const later = successors.get(fact.superseded_by);
    if (later && !nodes.has(later.id)) addFact(later, "later");
    if (later) edges.push({ classes: "replaced", data: { source: fact.id, target: later.id } });
  }
  const columns = Math.ceil(Math.sqrt(2 * nodes.size));
  const placed = (node, n) => ({
    ...node,
    position: { x: 150 * (n % columns), y: 70 * Math.floor(n / columns) + 9 * (n % 3) },
  });
  return [...[...nodes.values()].map(placed), ...edges];
}

function style() {
  const warn = colour("warn");
  const words = { label: "data(label)", "text-wrap": "wrap", "text-max-width": 130 };
  return [
    {
      selector: ".entity",
      style: {
        label: "data(label)",
        width: 22,
        height: 22,
        "text-valign": "top",
        "text-margin-y": -4,
        "font-weight": 600,
        "font-size": 13,
        "background-color": colour("accent"),
      },
    },
    {
      selector: ".fact",
      style: {
        ...words,
        width: 10,
        height: 10,
        shape: "round-rectangle",
        color: colour("soft"),
        "background-color": colour("soft"),
      },
    },
    { selector: ".ends", style: { "background-color": warn, color: warn } },
    {
      selector: ".later",
      style: { "background-opacity": 0, "border-width": 1.5, "border-color": warn, "font-style": "italic" },
    },
    {
      selector: ".replaced",
      style: {
        "line-color": warn,
        "line-style": "dashed",
        "target-arrow-shape": "triangle",
        "target-arrow-color": warn,
      },
    },
  ];
}

const Fact = ({ fact, successor }) => html`
  <li class="fact-row">
    <a href=${memoryLink(fact.id)}>${fact.text}</a>
    <div class="meta">
      <span>Since ${day(fact.valid_from)}</span>
      <${Project} name=${fact.project} />
      ${fact.entities?.map(
        ({ name }) => html`
          <${Chip} href=${here({ entity: name })}>${name}<//>
        `,
      )}
    </div>
    ${
      fact.valid_to &&
      html`
        <p class="notice warn">
          <span>
            Replaced on${" "}
            ${day(fact.valid_to)}${
              successor &&
              html`
                ${" by "}
                <a href=${memoryLink(successor.id)}>${successor.text}</a>
              `
            }
          </span>
        </p>
      `
    }
  </li>
`;

function caption({ results, cursor }, query) {
  const some = cursor || query.cursor ? `${results.length} of the facts` : count(results.length, "fact");
  if (query.at) return `${some} that held then. An arrow leads to what replaced one.`;
  return `${some} that ${some === "1 fact" ? "holds" : "hold"} now.`;
}

function FactList({ reply, query }) {
  return html`
    <${Graph}
      elements=${elementsOf(reply)}
      style=${style}
      layout=${LAYOUT}
      label="The facts that are listed below, and their entities"
    />
    <p class="soft" role="status">${caption(reply, query)}</p>
    <ul class="card facts">
      ${reply.results.map(
        (fact) => html`
          <${Fact} fact=${fact} successor=${reply.successors.get(fact.superseded_by)} />
        `,
      )}
    </ul>
    <${Pager} next=${reply.cursor} />
  `;
}

export function Facts({ query }) {
  const state = useLoad(() => load(query), query);
  const span = useLoad(() => get("/api/facts/span", { project: query.project }), query.project);
  const empty =
    query.at || query.entity
      ? html`
          <${Empty} title="Nothing was known of that.">
            Move the slider, or${" "}
            <a href=${href("facts")}>show all that holds now.</a>
          <//>
        `
      : html`
          <${Empty} title="No facts yet.">
            They are read from your sessions, when you say such things as “we switched the cache to Valkey”.
          <//>
        `;
  return html`
    <${Heading} title="Facts" about="What was true when, and what replaced it." />
    <div class="fields wide">
      <${Filters}><${Input} label="Entity" name="entity" type="search" placeholder="Any" value=${query.entity} /><//>
      ${
        span.data?.since &&
        html`
          <${Slider} since=${span.data.since} at=${query.at} />
          <${Day} at=${query.at} />
        `
      }
    </div>
    <${Loaded} state=${state} empty=${empty} cursor=${query.cursor}>
      ${(reply) => html`
        <${FactList} reply=${reply} query=${query} />
      `}
    <//>
  `;
}

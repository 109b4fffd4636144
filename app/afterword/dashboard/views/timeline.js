// The Timeline view: dated events and commits, the latest first.
import { post } from "../api.js";
import { Empty, Heading, Pager, Project } from "../components.js";
import { day, moment, month, year } from "../format.js";
import { Choice, DateInput, Filters, Input } from "../forms.js";
import { html } from "../lib.js";
import { Loaded, useLoad } from "../loader.js";
import { Id, Text, memoryLink } from "../memories.js";
import { href } from "../route.js";

const GROUPS = { technical: "Technical", personal: "Personal" };
const DATES = {
  time: moment,
  day,
  week: (at) => `Week of ${day(at)}`,
  month,
  year,
};

const Entry = ({ entry }) => html`
  <li>
    <div class="meta">
      <time datetime=${entry.at}>${DATES[entry.precision](entry.at)}</time>
      <${Id} id=${entry.id} />
      <${Project} name=${entry.project} />
      ${
        entry.commit &&
        html`
          <code>${entry.commit.slice(0, 8)}</code>
        `
      }${
        entry.author &&
        html`
          <span>${entry.author}</span>
        `
      }
      ${
        entry.sources[0] &&
        html`
          <a href=${memoryLink(entry.sources[0])}>Source turn</a>
        `
      }
    </div>
    <${Text} text=${entry.text} />
  </li>
`;

const Month = ({ name, entries }) => html`
  <h2>${name}</h2>
  <ol class="events">
    ${entries.map(
      (entry) => html`
        <${Entry} key=${entry.id} entry=${entry} />
      `,
    )}
  </ol>
`;

function Entries({ page }) {
  const months = Map.groupBy(page.results.toReversed(), (entry) => month(entry.at));
  return html`
    ${[...months].map(
      ([name, entries]) => html`
        <${Month} name=${name} entries=${entries} />
      `,
    )}
    <${Pager} next=${page.cursor} more="Earlier" />
  `;
}

export function Timeline({ query }) {
  const filter = { query: query.q, since: query.since, until: query.until, group_id: query.group };
  const params = { ...filter, project: query.project, cursor: query.cursor, limit: 50 };
  const state = useLoad(() => post("/api/recall/timeline", params), params);
  const empty = Object.values(filter).some(Boolean)
    ? html`
        <${Empty} title="Nothing happened that matches."><a href=${href("timeline")}>Show everything.</a><//>
      `
    : html`
        <${Empty} title="No events yet." command="afterword install git">
          They come from what you say happened, and from your commits:
        <//>
      `;
  return html`
    <${Heading} title="Timeline" about="What happened, in order." />
    <${Filters}>
      <div class="fields flowing">
        <${Input} label="About" name="q" type="search" value=${query.q} />
        <${DateInput} label="Since" name="since" value=${query.since} />
        <${DateInput} label="Until" name="until" value=${query.until} />
        <${Choice} label="Group" name="group" any="All" options=${GROUPS} value=${query.group} />
        <button>Apply</button>
      </div>
    <//>
    <${Loaded} state=${state} empty=${empty} cursor=${query.cursor}>
      ${(page) => html`
        <${Entries} page=${page} />
      `}
    <//>
  `;
}

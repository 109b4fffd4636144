// The Sessions view: the conversations by day, the latest first. A link with an id opens one's replay.
import { get } from "../api.js";
import { Empty, Heading, Pager, Project } from "../components.js";
import { count, fullDay, period, short } from "../format.js";
import { DateInput, Filters, Input } from "../forms.js";
import { html } from "../lib.js";
import { Loaded, useLoad } from "../loader.js";
import { usePlace } from "../place.js";
import { href } from "../route.js";
import { Replay } from "./replay.js";

const Session = ({ session }) => html`
  <li class="card">
    <a class="title" href=${href("sessions", { id: session.session_id })}>
      ${short(session.title, 200) || session.session_id}
    </a>
    ${session.outcome && html`<p class="soft" dir="auto">${short(session.outcome, 200)}</p>`}
    <div class="meta">
      <time datetime=${session.started_at}>${period(session.started_at, session.ended_at)}</time>
      <span>${count(session.turns, "turn")}</span>
      <${Project} name=${session.project} />
      ${session.branch && html`<code>${session.branch}</code>`}
      <span>${session.source}</span>
    </div>
  </li>
`;

function Days({ page }) {
  const days = Map.groupBy(page.results, (session) => fullDay(session.selected_at));
  return html`
    <p class="soft" role="status">${count(page.total, "session")}, the latest first.</p>
    ${[...days].map(
      ([name, sessions]) => html`
        <h2>${name}</h2>
        <ol class="cards">
          ${sessions.map((session) => html`<${Session} key=${session.session_id} session=${session} />`)}
        </ol>
      `,
    )}
    <${Pager} next=${page.cursor} />
  `;
}

function List({ query }) {
  const filter = { since: query.since, until: query.until, branch: query.branch, files: query.files };
  const params = { ...filter, project: query.project, cursor: query.cursor, limit: 30 };
  const state = useLoad(() => get("/api/sessions", params), params);
  usePlace(state);
  const empty = Object.values(filter).some(Boolean)
    ? html`
        <${Empty} title="No session matches."><a href=${href("sessions")}>Show all sessions.</a><//>
      `
    : html`
        <${Empty} title="No sessions yet." command="afterword import">
          They come as you work with a connected agent. For earlier ones:
        <//>
      `;
  return html`
    <${Heading} title="Sessions" about="Each conversation, and what came of it." />
    <${Filters}>
      <div class="fields flowing">
        <${DateInput} label="Since" name="since" value=${query.since} />
        <${DateInput} label="Until" name="until" value=${query.until} />
        <${Input} label="Branch" name="branch" value=${query.branch} />
        <${Input} label="File" name="files" value=${query.files} />
        <button>Apply</button>
      </div>
    <//>
    <${Loaded} state=${state} empty=${empty} cursor=${query.cursor}>
      ${(page) => html`
        <${Days} page=${page} />
      `}
    <//>
  `;
}

export const Sessions = ({ query }) => html`
  <${query.id ? Replay : List} query=${query} />
`;

// The conversations, the latest first.
import { get } from "../api.js";
import { count, short } from "../format.js";
import { html } from "../lib.js";
import { Loaded, useLoad } from "../loading.js";
import { Cards, Empty, Heading, Project, When } from "../parts.js";
import { href } from "../route.js";
import { Replay } from "./replay.js";

const Session = ({ session }) => html`
  <li class="card">
    <a class="title" href=${href("sessions", { id: session.session_id })}>
      ${short(session.title, 140) || session.session_id}
    </a>
    <div class="meta">
      <${When} at=${session.ended_at} />
      <span>${count(session.turns, "turn")}</span>
      <${Project} name=${session.project} />
      ${
        session.branch &&
        html`
          <code>${session.branch}</code>
        `
      }
      <span>${session.source}</span>
    </div>
  </li>
`;

function List({ query }) {
  const asked = { project: query.project, cursor: query.cursor, limit: 30 };
  const state = useLoad(() => get("/api/sessions", asked), asked);
  const card = (own) => html`
    <${Session} key=${own.session_id} session=${own} />
  `;
  const empty = html`
    <${Empty} title="No sessions yet." command="afterword import">
      They come as you work with a connected agent. For earlier ones:
    <//>
  `;
  return html`
    <${Heading} title="Sessions" about="Each conversation, and what came of it." />
    <${Loaded} state=${state} empty=${empty} cursor=${query.cursor}>
      ${(page) => html`
        <${Cards} page=${page} card=${card} />
      `}
    <//>
  `;
}

export const Sessions = ({ query }) => html`
  <${query.id ? Replay : List} query=${query} />
`;

// The conversations, the latest first.
import { get } from "../api.js";
import { count, projectName, short } from "../format.js";
import { html } from "../lib.js";
import { Loaded, useLoad } from "../loading.js";
import { Empty, Heading, Pager, When } from "../parts.js";
import { href } from "../route.js";
import { Replay } from "./replay.js";

function List({ query }) {
  const asked = { project: query.project, cursor: query.cursor, limit: 30 };
  const state = useLoad(() => get("/api/sessions", asked), asked);
  const row = (session) => html`
    <li class="card">
      <a class="title" href=${href("sessions", { id: session.session_id })}>
        ${short(session.title, 140) || session.session_id}
      </a>
      <div class="meta">
        <${When} at=${session.ended_at} />
        <span>${count(session.turns, "turn")}</span>
        <span title=${session.project}>${projectName(session.project)}</span>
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
  return html`
    <${Heading} title="Sessions" about="Each conversation, and what came of it." />
    <${Loaded} state=${state}>
      ${({ results, cursor }) =>
        results.length
          ? html`
              <ol class="cards">
                ${results.map(row)}
              </ol>
              <${Pager} query=${query} next=${cursor} />
            `
          : html`
              <${Empty} title="No sessions yet." command="afterword import">
                They come as you work with a connected agent. For earlier ones:
              <//>
            `}
    <//>
  `;
}

export const Sessions = ({ query }) => html`
  <${query.id ? Replay : List} query=${query} />
`;

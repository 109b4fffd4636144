// The conversations, and one of them turn by turn.
import { Action, confirm, hasStayed } from "../acting.js";
import { get, post } from "../api.js";
import { count, moment, projectName, short } from "../format.js";
import { html, useEffect } from "../lib.js";
import { Empty, Heading, Line, Loaded, Pager, Said, When } from "../parts.js";
import { go, here, href, route, useLoad } from "../state.js";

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

const Done = ({ noun, items }) =>
  items.length > 0 &&
  html`
    <details>
      <summary>${count(items.length, noun)}</summary>
      <pre>${items.join("\n")}</pre>
    </details>
  `;

export const Turn = ({ turn }) => html`
  ${turn.parts.map(
    (part) => html`
      <${Said} role=${part.role} text=${part.text} />
    `,
  )}
  <div class="done">
    <${Done} noun="command" items=${turn.commands} />
    <${Done} noun="error" items=${turn.errors} />
    <${Done} noun="file" items=${turn.files} />
  </div>
`;

const Step = ({ step: { turn, derived }, place, isAsked }) => html`
  <li class="step ${isAsked ? "asked" : ""}" tabindex="-1">
    <article class="card">
      <div class="meta">
        <b>Turn ${place}</b>
        <a class="id" href=${href("memory", { id: turn.id })}>${turn.id}</a>
        <${When} at=${turn.at} as=${moment} />
        ${
          turn.branch &&
          html`
            <code>${turn.branch}</code>
          `
        }
      </div>
      <${Turn} turn=${turn} />
    </article>
    ${
      derived.length > 0 &&
      html`
        <ul class="lines came" aria-label="What came of this turn">
          ${derived.map(
            (own) => html`
              <${Line} memory=${own} />
            `,
          )}
        </ul>
      `
    }
  </li>
`;

async function forgetSession(id, opening) {
  const asked = { session_id: id, project: "*" };
  const { user } = route.get().query;
  const preview = await post("/forget/session", { ...asked, dry_run: true });
  const body = html`
    <blockquote>${opening}</blockquote>
    <p>${count(preview.forgotten, "memory", "memories")} will go, and ${preview.derived} that came of them.</p>
    ${
      preview.derived_skills &&
      html`
        <p>These skills lose a text: ${preview.derived_skills.join(", ")}.</p>
      `
    }
    <p class="soft">This cannot be undone, and no import brings it back.</p>
  `;
  if (!(await confirm("Forget this session?", "Forget for good", body))) return null;
  // Only what was previewed, though the session may have gone on since.
  for (let start = 0; start < preview.ids.length; start += 1000) {
    await post("/forget/ids", { ids: preview.ids.slice(start, start + 1000), user_id: user });
  }
  if (hasStayed()) go(href("sessions"), { replace: true });
  return "The session is forgotten.";
}

function step(event) {
  const by = { j: 1, k: -1 }[event.key];
  if (!by || event.ctrlKey || event.metaKey || event.target.closest("input, select, dialog")) return;
  const steps = [...document.querySelectorAll(".step")];
  steps[steps.indexOf(document.activeElement.closest(".step")) + by]?.focus();
}

function Replay({ query }) {
  const asked = { session_id: query.id, around: query.turn, cursor: query.cursor };
  const state = useLoad(() => get("/api/sessions/replay", asked), asked);
  useEffect(() => document.querySelector(".step.asked")?.focus(), [state.data]);
  useEffect(() => {
    addEventListener("keydown", step);
    return () => removeEventListener("keydown", step);
  }, []);
  const first = state.data?.results[0]?.turn;
  const opening = short(first?.user || first?.assistant || "Session", 90);
  const about =
    first &&
    `${count(state.data.total, "turn")} in ${projectName(first.project)}, from ${first.source}. Press j and k to step.`;
  const page = (cursor, words) =>
    cursor &&
    html`
      <nav class="row pager"><a class="button" href=${here({ cursor })}>${words}</a></nav>
    `;
  return html`
    <${Heading} title=${opening} about=${about}>
      ${
        first &&
        html`
          <${Action} class="danger" work=${() => forgetSession(query.id, opening)}>Forget…<//>
        `
      }
    <//>
    <${Loaded} state=${state}>
      ${(reply) => html`
        ${page(reply.previous_cursor, "Earlier turns")}
        <ol class="cards">
          ${reply.results.map(
            (own, place) => html`
              <${Step}
                key=${own.turn.id}
                step=${own}
                place=${reply.start + place + 1}
                isAsked=${own.turn.id === query.turn}
              />
            `,
          )}
        </ol>
        ${page(reply.cursor, "Later turns")}
      `}
    <//>
  `;
}

export const Sessions = ({ query }) => html`
  <${query.id ? Replay : List} query=${query} />
`;

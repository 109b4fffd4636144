// The Sessions view: the list of conversations, and the replay of one with what was derived from each turn.
import { Action } from "../actions.js";
import { get } from "../api.js";
import { Cards, Empty, Heading, PageLink, Project, When } from "../components.js";
import { forgetSession } from "../forget.js";
import { count, moment, projectName, short } from "../format.js";
import { isTouchScreen, shortcut } from "../keyboard.js";
import { html, useEffect } from "../lib.js";
import { Loaded, useLoad } from "../loader.js";
import { Id, Line, Turn } from "../memories.js";
import { href } from "../route.js";

const Step = ({ step: { turn, derived }, place, isAsked, passage }) => html`
  <li class="step ${isAsked ? "asked" : ""}" tabindex="-1">
    <article class="card">
      <div class="meta">
        <b>Turn ${place}</b>
        <${Id} id=${turn.id} />
        <${When} at=${turn.at} as=${moment} />
        ${
          turn.branch &&
          html`
            <code>${turn.branch}</code>
          `
        }
      </div>
      <${Turn} turn=${turn} passage=${isAsked && passage} />
    </article>
    ${
      derived.length > 0 &&
      html`
        <ul class="lines came" aria-label="What came of this turn">
          ${derived.map(
            (memory) => html`
              <${Line} memory=${memory} />
            `,
          )}
        </ul>
      `
    }
  </li>
`;

function stepByKey(event) {
  const by = { j: 1, k: -1 }[shortcut(event)];
  if (!by) return;
  const steps = [...document.querySelectorAll(".step")];
  steps[steps.indexOf(document.activeElement.closest(".step")) + by]?.focus();
}

function Replay({ query }) {
  const params = { session_id: query.id, around: query.turn, cursor: query.cursor };
  const state = useLoad(() => get("/api/sessions/replay", params), params);
  useEffect(() => {
    document.querySelector(".step.asked")?.focus();
    document.querySelector(".step.asked mark")?.scrollIntoView({ block: "center" });
  }, [state.data]);
  useEffect(() => {
    addEventListener("keydown", stepByKey);
    return () => removeEventListener("keydown", stepByKey);
  }, []);
  const first = state.data?.results[0]?.turn;
  const opening = short(first?.user || first?.assistant || "Session", 90);
  const keys = state.data?.total > 1 && !isTouchScreen ? " Press j and k to step." : "";
  const about =
    first && `${count(state.data.total, "turn")} in ${projectName(first.project)}, from ${first.source}.${keys}`;
  const empty = html`
    <${Empty} title="This session has no turns." />
  `;
  const page = (cursor, words) =>
    cursor &&
    html`
      <p class="row pager"><${PageLink} cursor=${cursor}>${words}<//></p>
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
    <${Loaded} state=${state} empty=${empty} cursor=${query.cursor}>
      ${(reply) => html`
        ${page(reply.previous_cursor, "Earlier turns")}
        <ol class="cards">
          ${reply.results.map(
            (step, place) => html`
              <${Step}
                key=${step.turn.id}
                step=${step}
                place=${reply.start + place + 1}
                isAsked=${step.turn.id === query.turn}
                passage=${query.passage}
              />
            `,
          )}
        </ol>
        ${page(reply.cursor, "Later turns")}
      `}
    <//>
  `;
}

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
  const params = { project: query.project, cursor: query.cursor, limit: 30 };
  const state = useLoad(() => get("/api/sessions", params), params);
  const card = (session) => html`
    <${Session} key=${session.session_id} session=${session} />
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

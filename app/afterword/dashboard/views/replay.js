// One conversation, turn by turn, with what came of each.
import { Action } from "../acting.js";
import { get } from "../api.js";
import { forgetSession } from "../forgetting.js";
import { count, moment, projectName, short } from "../format.js";
import { isTouched, shortcut } from "../keys.js";
import { html, useEffect } from "../lib.js";
import { Loaded, useLoad } from "../loading.js";
import { Id, Line, Turn } from "../memories.js";
import { Empty, Heading, PageLink, When } from "../parts.js";

const Step = ({ step: { turn, derived }, place, isAsked }) => html`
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

function step(event) {
  const by = { j: 1, k: -1 }[shortcut(event)];
  if (!by) return;
  const steps = [...document.querySelectorAll(".step")];
  steps[steps.indexOf(document.activeElement.closest(".step")) + by]?.focus();
}

export function Replay({ query }) {
  const asked = { session_id: query.id, around: query.turn, cursor: query.cursor };
  const state = useLoad(() => get("/api/sessions/replay", asked), asked);
  useEffect(() => document.querySelector(".step.asked")?.focus(), [state.data]);
  useEffect(() => {
    addEventListener("keydown", step);
    return () => removeEventListener("keydown", step);
  }, []);
  const first = state.data?.results[0]?.turn;
  const opening = short(first?.user || first?.assistant || "Session", 90);
  const keys = state.data?.total > 1 && !isTouched ? " Press j and k to step." : "";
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

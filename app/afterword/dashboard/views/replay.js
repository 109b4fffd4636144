// The replay of one session, with what was derived from each turn. The link names the turn that the reader is at.
import { Action } from "../actions.js";
import { get } from "../api.js";
import { Badge, Heading, When } from "../components.js";
import { forgetSession } from "../forget.js";
import { count, moment, period, projectName, short } from "../format.js";
import { isTouchScreen, useStepKeys } from "../keyboard.js";
import { html, useRef } from "../lib.js";
import { Loaded, useLoad } from "../loader.js";
import { Id, Line } from "../memories.js";
import { moveTo, usePlace } from "../place.js";
import { here } from "../route.js";
import { Turn } from "../turn.js";

const ORIGINS = { notice: "Set off by a notice", channel: "From a chat channel" };
// A turn that begins within this many pixels of the window's top edge counts as being at the top.
const TOP_SLACK = 24;

const linkTo = (turn) => here({ turn, passage: null });
const hasTurn = (reply, id) => Boolean(reply?.results.some((step) => step.turn.id === id));

const Step = ({ step: { turn, parts, derived }, place, isAsked, passage }) => html`
  <li class="step ${isAsked ? "asked" : ""}" tabindex="-1">
    <article class="card">
      <div class="meta">
        <a class="place" href=${linkTo(turn.id)}>Turn ${place}</a>
        <${Id} id=${turn.id} />
        <${When} at=${turn.at} as=${moment} />
        ${turn.branch && html`<code>${turn.branch}</code>`}
        ${ORIGINS[turn.origin] && html`<${Badge}>${ORIGINS[turn.origin]}<//>`}
        ${turn.undone && html`<${Badge}>Undone<//>`}
      </div>
      <${Turn} turn=${turn} parts=${parts} passage=${isAsked && passage} />
    </article>
    ${
      derived.length > 0 &&
      html`
        <ul class="lines came" aria-label="What came of this turn">
          ${derived.map((memory) => html`<${Line} memory=${memory} />`)}
        </ul>
      `
    }
  </li>
`;

function Steps({ reply, asked, passage }) {
  const pager = (id, words) => id && html`<p class="row pager"><a class="button" href=${linkTo(id)}>${words}</a></p>`;
  return html`
    ${pager(reply.results[0]?.turn.previous_id, "Earlier turns")}
    <ol class="cards">
      ${reply.results.map(
        (step, place) => html`
          <${Step}
            key=${step.turn.id}
            step=${step}
            place=${reply.start + place + 1}
            isAsked=${step.turn.id === asked}
            passage=${passage}
          />
        `,
      )}
    </ol>
    ${pager(reply.results.at(-1)?.turn.next_id, "Later turns")}
  `;
}

const Missing = ({ id }) => html`
  <p class="notice warn" role="alert">
    The turn ${id} is not in this session, and may have been forgotten. This is the session's start.
  </p>
`;

async function load(session_id, around) {
  const [reply, listed] = await Promise.all([
    get("/api/sessions/replay", { session_id, around }),
    get("/api/sessions", { session_id, limit: 1 }),
  ]);
  return { ...reply, session: listed.results[0] };
}

/** Loads the page that has the link's turn. Moving within a page loads nothing. */
function usePage({ id, turn }) {
  const page = useRef({}).current;
  if (!hasTurn(page.reply, turn)) page.around = turn;
  const state = useLoad(() => load(id, page.around), id, page.around);
  page.reply = state.data;
  // The server knows where the id of a turn leads that was found to repeat another.
  return { state, asked: hasTurn(state.data, turn) ? turn : !state.busy && state.data?.around };
}

/** Shows the start of the link's turn, or its marked passage, unless the reader has come back to another spot. */
function land(hasReturned) {
  const step = document.querySelector(".step.asked");
  step?.focus({ preventScroll: true });
  if (hasReturned) return;
  if (!step) return scrollTo(0, 0);
  step.scrollIntoView();
  const mark = step.querySelector("mark");
  if (mark?.getBoundingClientRect().bottom > innerHeight) mark.scrollIntoView({ block: "center" });
}

/** Returns the id of the turn to step to: from the link's turn if it is in sight, and otherwise from the top one. */
function turnBeside(results, by) {
  const steps = [...document.querySelectorAll(".step")].map((element, place) => {
    const { top, bottom } = element.getBoundingClientRect();
    return { top, bottom, isAsked: element.matches(".asked"), turn: results[place].turn };
  });
  const inSight = steps.filter(({ top, bottom }) => bottom > TOP_SLACK && top < innerHeight);
  const from = inSight.find((step) => step.isAsked) ?? inSight[0] ?? steps[0];
  const isItsStartNext = by > 0 ? !from.isAsked && from.top > TOP_SLACK : from.top < -TOP_SLACK;
  return isItsStartNext ? from.turn.id : from.turn[by > 0 ? "next_id" : "previous_id"];
}

function About({ session, total }) {
  const keys = total > 1 && !isTouchScreen ? " Press j and k to step." : "";
  const when = period(session.started_at, session.ended_at);
  return `${when}. ${count(total, "turn")} in ${projectName(session.project)}, from ${session.source}.${keys}`;
}

export function Replay({ query }) {
  const { state, asked } = usePage(query);
  const { session, total, results } = state.data ?? {};
  usePlace(state, land);
  useStepKeys((by) => {
    const id = !state.busy && results?.length && turnBeside(results, by);
    if (id) moveTo(linkTo(id));
  });
  const title = session?.title || "Session";
  const forget = () => forgetSession(query.id, short(title, 400));
  return html`
    <${Heading} title=${short(title, 90)} about=${session && html`<${About} session=${session} total=${total} />`}>
      ${results && html`<${Action} class="danger" work=${forget}>Forget…<//>`}
    <//>
    <${Loaded} state=${state}>
      ${(reply) => html`
        ${query.turn && !asked && !state.busy && html`<${Missing} id=${query.turn} />`}
        <${Steps} reply=${reply} asked=${asked} passage=${query.passage} />
      `}
    <//>
  `;
}

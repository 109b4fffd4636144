// Components that show a memory.
import { Badge, Project, When } from "./components.js";
import { KINDS, LEVELS, headline, listText } from "./format.js";
import { html } from "./lib.js";
import { useFold } from "./place.js";
import { href } from "./route.js";

const CLAMPED_CHARS = 700;

export const memoryLink = (id) => href("memory", { id });

/** Links to a turn in its session. For a recall's result, the link also names the passage. */
export function turnLink({ session_id, id, offset, text }) {
  const passage = offset == null ? null : `${offset}-${offset + [...text].length}`;
  return href("sessions", { id: session_id, turn: id, passage });
}

export const Id = ({ id }) => html`
  <a class="id" href=${memoryLink(id)}>${id}</a>
`;

export const Kind = ({ kind }) => html`
  <${Badge} tone=${kind}>${KINDS[kind]}<//>
`;

export const Meta = ({ memory, children }) => html`
  <div class="meta">
    <${Kind} kind=${memory.kind} />
    <${Id} id=${memory.id} />
    <${Project} name=${memory.project} />
    <${When} at=${memory.at} />
    ${
      memory.memory_type !== "Observation" &&
      html`
        <span>${memory.memory_type}</span>
      `
    }
    ${memory.tags.map(
      (tag) => html`
        <a href=${href("search", { tags: listText([tag]) })}>#${tag}</a>
      `,
    )}
    ${
      memory.pinned &&
      html`
        <${Badge}>Pinned<//>
      `
    }
    ${
      memory.undone &&
      html`
        <${Badge}>Undone<//>
      `
    }
    ${
      memory.retired &&
      html`
        <${Badge}>Retired<//>
      `
    }
    ${children}
  </div>
`;

export const Strength = ({ memory }) => html`
  <span class="strength" title="Salience ${memory.salience} of 100; level: ${LEVELS[memory.level]}">
    <span class="track"><span style=${{ width: `${memory.salience}%` }}></span></span>
    ${memory.salience}
  </span>
`;

// A fenced block, or a table's rows.
const BLOCK = /(^```.*\n[^]*?^```$|(?:^\|.*\|$\n?){2,})/m;

/** Sets code and tables in a fixed width, and marks the stretch from `mark[0]` to `mark[1]`. */
export function laidOut(text, mark = [0, 0]) {
  let start = 0;
  return text.split(BLOCK).map((piece, place) => {
    const [from, to] = mark.map((edge) => Math.max(edge - start, 0));
    const marked = piece.slice(from, to);
    start += piece.length;
    const content = marked ? [piece.slice(0, from), html`<mark>${marked}</mark>`, piece.slice(to)] : piece;
    return place % 2 ? html`<span class="block">${content}</span>` : content;
  });
}

/** Shows a text. A long one is truncated until the user expands it, unless it has a mark. `name` names its fold. */
export function Text({ text, mark, name }) {
  const [isWhole, setWhole] = useFold(name, Boolean(mark));
  const isLong = text.length > CLAMPED_CHARS * 1.3;
  const shown = isLong && !isWhole ? `${text.slice(0, CLAMPED_CHARS)}…` : text;
  const toggle = html`
    ${" "}
    <button class="link" onClick=${() => setWhole(!isWhole)}>${isWhole ? "Show less" : "Show all"}</button>
  `;
  return html`
    <p class="text" dir="auto">${laidOut(shown, mark)}${isLong && toggle}</p>
  `;
}

// A part of any other kind is labelled by its role.
const LABELS = {
  pasted: "Pasted",
  answer: "Your answer",
  plan: "Plan",
  report: "Subagent",
  command: "Ran",
  error: "Error",
  files: "Files",
};

/** A row of a turn, behind a label that says who said it or what it is. */
export const Said = ({ role, kind = "", label = LABELS[kind], tone = "", children }) => html`
  <div class="said ${role} ${kind} ${tone}">
    <span class="role">${label ?? (role === "user" ? "You" : "Agent")}</span>
    ${children}
  </div>
`;

export const Message = ({ role, kind, pasted, tone, text, mark, name }) => html`
  <${Said} role=${role} kind=${pasted ? "pasted" : kind} tone=${tone}><${Text} ...${{ text, mark, name }} /><//>
`;

export const Line = ({ memory, children }) => html`
  <li class="line">
    <${Kind} kind=${memory.kind} />
    <a href=${memoryLink(memory.id)} class=${memory.superseded_by ? "ended" : ""}>${headline(memory)}</a>
    ${children}
  </li>
`;

/** Returns the ids of the memories that were derived from this one. */
export const derivedIds = (memory) => [memory.derived_ids, memory.page_ids, memory.summary_id].flat();

// Components that show a memory.
import { Badge, Project, When } from "./components.js";
import { KINDS, LEVELS, count, headline, listText } from "./format.js";
import { html, useState } from "./lib.js";
import { href } from "./route.js";

const CLAMPED_CHARS = 700;

export const memoryLink = (id) => href("memory", { id });
export const turnLink = (turn) => href("sessions", { id: turn.session_id, turn: turn.id });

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
    ${children}
  </div>
`;

export const Strength = ({ memory }) => html`
  <span class="strength" title="Salience ${memory.salience} of 100; level: ${LEVELS[memory.level]}">
    <span class="track"><span style=${{ width: `${memory.salience}%` }}></span></span>
    ${memory.salience}
  </span>
`;

/** Shows a text. A long one is truncated until the user expands it. */
export function Text({ text }) {
  const [isWhole, setWhole] = useState(false);
  const isLong = text.length > CLAMPED_CHARS * 1.3;
  const toggle = html`
    ${" "}
    <button class="link" onClick=${() => setWhole(!isWhole)}>${isWhole ? "Show less" : "Show all"}</button>
  `;
  return html`
    <p class="text" dir="auto">${isLong && !isWhole ? `${text.slice(0, CLAMPED_CHARS)}…` : text}${isLong && toggle}</p>
  `;
}

export const Message = ({ role, text, pasted, kind }) => html`
  <div class="said ${role}">
    <span class="role">${role !== "user" ? "Agent" : pasted || kind === "pasted" ? "Pasted" : "You"}</span>
    <${Text} text=${text} />
  </div>
`;

const TurnDetails = ({ noun, items }) =>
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
      <${Message} ...${part} />
    `,
  )}
  <div class="done">
    <${TurnDetails} noun="command" items=${turn.commands} />
    <${TurnDetails} noun="error" items=${turn.errors} />
    <${TurnDetails} noun="file" items=${turn.files} />
  </div>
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

// The pieces that every view is made of.
import { KINDS, LEVELS, ago, headline, moment, projectName } from "./format.js";
import { html, useState } from "./lib.js";
import { go, here, href, revision } from "./state.js";

const CLAMPED_CHARS = 700;

export const Heading = ({ title, about, children }) => html`
  <header class="heading">
    <div>
      <h1 tabindex="-1">${title}</h1>
      ${
        about &&
        html`
          <p class="soft">${about}</p>
        `
      }
    </div>
    ${children}
  </header>
`;

export const Empty = ({ title, command, children }) => html`
  <div class="empty">
    <p><strong>${title}</strong></p>
    <p class="soft">${children}</p>
    ${
      command &&
      html`
        <pre>${command}</pre>
      `
    }
  </div>
`;

/** `children` is a function of the data. */
export function Loaded({ state, children }) {
  if (state.error?.status === 404 && !state.busy) {
    return html`
      <${Empty} title="It is not here.">
        It may have been forgotten, or be another user's.${" "}
        <a href=${href("search")}>Go to the search.</a>
      <//>
    `;
  }
  const failure =
    state.error &&
    !state.busy &&
    html`
      <div class="notice bad" role="alert">
        <span>${state.error.message}</span>
        <button onClick=${() => revision.set(revision.get() + 1)}>Try again</button>
      </div>
    `;
  if (failure && state.data === undefined) return failure;
  return html`
    <div class="loaded" aria-busy=${state.busy}>
      ${failure}
      ${
        state.data?.hint &&
        html`
          <p class="notice">${state.data.hint}</p>
        `
      }
      ${
        state.data === undefined
          ? html`
              <p class="waiting soft">Loading…</p>
            `
          : children(state.data)
      }
    </div>
  `;
}

export const When = ({ at, as = ago }) => html`
  <time datetime=${at} title=${moment(at)}>${as(at)}</time>
`;

export const Badge = ({ tone = "", title, children }) => html`
  <span class="badge ${tone}" title=${title}>${children}</span>
`;

export const Kind = ({ kind }) => html`
  <${Badge} tone=${kind}>${KINDS[kind]}<//>
`;

export const Meta = ({ memory, children }) => html`
  <div class="meta">
    <${Kind} kind=${memory.kind} />
    <a class="id" href=${href("memory", { id: memory.id })}>${memory.id}</a>
    <span title=${memory.project}>${projectName(memory.project)}</span>
    <${When} at=${memory.at} />
    ${
      memory.memory_type !== "Observation" &&
      html`
        <span>${memory.memory_type}</span>
      `
    }
    ${memory.tags.map(
      (tag) => html`
        <a href=${href("search", { tags: tag })}>#${tag}</a>
      `,
    )}
    ${
      memory.pinned &&
      html`
        <${Badge}>Pinned<//>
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

/** A long one is cut short until it is asked for. */
export function Text({ text }) {
  const [isWhole, setWhole] = useState(false);
  const isCut = !isWhole && text.length > CLAMPED_CHARS * 1.3;
  return html`
    <p class="text" dir="auto">
      ${isCut ? `${text.slice(0, CLAMPED_CHARS)}… ` : text}
      ${
        isCut &&
        html`
          <button class="link" onClick=${() => setWhole(true)}>Show all</button>
        `
      }
    </p>
  `;
}

export const Said = ({ role, text }) => html`
  <div class="said ${role}">
    <span class="role">${role === "user" ? "You" : "Agent"}</span>
    <${Text} text=${text} />
  </div>
`;

export const Line = ({ memory, children }) => html`
  <li class="line">
    <${Kind} kind=${memory.kind} />
    <a href=${href("memory", { id: memory.id })} class=${memory.superseded_by ? "ended" : ""}>${headline(memory)}</a>
    ${children}
  </li>
`;

export const turnLink = (turn) => href("sessions", { id: turn.session_id, turn: turn.id });

export const Pager = ({ query, next, more = "Older" }) =>
  (query.cursor || next) &&
  html`
    <nav class="row pager" aria-label="Pages">
      ${
        query.cursor &&
        html`
          <a class="button" href=${here({})}>Back to the start</a>
        `
      }
      ${
        next &&
        html`
          <a class="button" href=${here({ cursor: next })}>${more}</a>
        `
      }
    </nav>
  `;

export const Field = ({ label, children }) => html`
  <label class="field">
    <span>${label}</span>
    ${children}
  </label>
`;

/** `options` maps each value to its words. A link may bring a value that is not among them. */
export const Choice = ({ label, name, options, value = "" }) => html`
  <${Field} label=${label}>
    <select name=${name} key=${value}>
      ${Object.entries({ ...options, ...(value && !Object.hasOwn(options, value) && { [value]: value }) }).map(
        ([own, words]) => html`
          <option value=${own} selected=${own === value}>${words}</option>
        `,
      )}
    </select>
  <//>
`;

export const Input = ({ label, value = "", ...rest }) => html`
  <${Field} label=${label}><input key=${value} defaultValue=${value} ...${rest} /><//>
`;

export const fieldsOf = (form) => Object.fromEntries(new FormData(form));

/** Its fields are those of the URL. A choice applies at once, and a text on Enter. */
export function Filters({ children, ...rest }) {
  const apply = (event) => {
    event.preventDefault();
    const link = here(fieldsOf(event.currentTarget));
    const name = document.activeElement.name;
    if (link === location.hash) return revision.set(revision.get() + 1);
    const form = event.currentTarget;
    go(link);
    // A field is drawn anew with its value.
    requestAnimationFrame(() => form.elements[name]?.focus());
  };
  const chosen = (event) => event.target.matches("select") && apply(event);
  return html`
    <form class="filters" onSubmit=${apply} onChange=${chosen} ...${rest}>${children}</form>
  `;
}

// The pieces that every view is made of.
import { ago, moment } from "./format.js";
import { html } from "./lib.js";
import { here } from "./route.js";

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

export const When = ({ at, as = ago }) => html`
  <time datetime=${at} title=${moment(at)}>${as(at)}</time>
`;

export const Badge = ({ tone = "", title, children }) => html`
  <span class="badge ${tone}" title=${title}>${children}</span>
`;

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

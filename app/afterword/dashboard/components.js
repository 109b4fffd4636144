// Small components that the views share.
import { agoOrDay, moment, projectName } from "./format.js";
import { html } from "./lib.js";
import { here, route } from "./route.js";

export const Heading = ({ title, about, children }) => html`
  <header class="heading">
    <div>
      <h1>${title}</h1>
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

export const When = ({ at, as = agoOrDay }) => html`
  <time datetime=${at} title=${moment(at)}>${as(at)}</time>
`;

export const Badge = ({ tone = "", title, children }) => html`
  <span class="badge ${tone}" title=${title}>${children}</span>
`;

const PageLink = ({ cursor, children }) => html`
  <a class="button" href=${here({ cursor })}>${children}</a>
`;

export function Pager({ next, more = "Older" }) {
  const isFirst = !route.get().query.cursor;
  if (isFirst && !next) return null;
  return html`
    <nav class="row pager" aria-label="Pages">
      ${
        !isFirst &&
        html`
          <${PageLink}>Back to the start<//>
        `
      }
      ${
        next &&
        html`
          <${PageLink} cursor=${next}>${more}<//>
        `
      }
    </nav>
  `;
}

export const Project = ({ name }) => html`
  <span title=${name}>${projectName(name)}</span>
`;

/** One of a row of links. `isOn` marks the one that leads to the current page. */
export const Chip = ({ isOn, children, ...rest }) => html`
  <a class="chip" aria-current=${isOn ? "true" : null} ...${rest}>${children}</a>
`;

/** A page of cards with a pager. `more` labels the link to the next page. */
export const Cards = ({ page, card, more }) => html`
  <ol class="cards">
    ${page.results.map(card)}
  </ol>
  <${Pager} next=${page.cursor} more=${more} />
`;

// The fields of a form, and the form whose fields are the URL's.
import { html } from "./lib.js";
import { reload } from "./loading.js";
import { go, here } from "./route.js";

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
    if (link === location.hash) return reload();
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

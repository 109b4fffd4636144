// The fields of a form, and the form whose fields are the URL's.
import { html, useLayoutEffect, useRef } from "./lib.js";
import { reload } from "./loading.js";
import { go, here } from "./route.js";

export const Field = ({ label, children }) => html`
  <label class="field">
    <span>${label}</span>
    ${children}
  </label>
`;

/** A field follows its value without being drawn anew, which would take the focus. In between, it is the user's. */
export function useFollowing(value, ...inputs) {
  const field = useRef();
  useLayoutEffect(() => {
    if (field.current.value !== value) field.current.value = value;
  }, [value, ...inputs]);
  return field;
}

/** `options` maps each value to its words, or lists the values for `wordsFor`. `any` is the words for no value. */
export function Choice({ label, name, any, options, wordsFor = String, value = "", ...rest }) {
  const pairs = Array.isArray(options) ? options.map((own) => [own, wordsFor(own)]) : Object.entries(options);
  const words = new Map(any ? [["", any], ...pairs] : pairs);
  // A link may bring a value that is not among them.
  if (!words.has(value)) words.set(value, value);
  const field = useFollowing(value, words.size);
  const option = ([own, text]) => html`
    <option key=${own} value=${own}>${text}</option>
  `;
  return html`
    <${Field} label=${label}>
      <select ref=${field} name=${name} ...${rest}>
        ${[...words].map(option)}
      </select>
    <//>
  `;
}

export function Input({ label, value = "", ...rest }) {
  return html`
    <${Field} label=${label}><input ref=${useFollowing(value)} ...${rest} /><//>
  `;
}

export const fieldsOf = (form) => Object.fromEntries(new FormData(form));

/** Its fields are those of the URL. A choice applies at once, and a text on Enter, which also reads the view again. */
export function Filters({ children, ...rest }) {
  const apply = (event) => {
    event.preventDefault();
    const link = here(fieldsOf(event.currentTarget));
    if (link !== location.hash) go(link);
    else if (!document.querySelector("[aria-busy=true]")) reload();
  };
  const chosen = (event) => event.target.matches("select") && apply(event);
  return html`
    <form class="filters" onSubmit=${apply} onChange=${chosen} ...${rest}>${children}</form>
  `;
}

/** A link may bring "yesterday" or a time of day. The server reads them, and a date field would show nothing. */
export function DateInput({ value = "", ...rest }) {
  const isDate = !value || new Date(value).toJSON()?.slice(0, 10) === value;
  return html`
    <${Input} type=${isDate ? "date" : "text"} value=${value} ...${rest} />
  `;
}

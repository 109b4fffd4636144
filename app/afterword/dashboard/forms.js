// Form controls: inputs, a filter form that mirrors the URL, and buttons and forms that ignore a double submit.
import { html, useLayoutEffect, useRef, useState } from "./lib.js";
import { reload } from "./loader.js";
import { go, here } from "./route.js";

export const Field = ({ label, children }) => html`
  <label class="field">
    <span>${label}</span>
    ${children}
  </label>
`;

/**
 * Returns a ref that updates a field when `value` changes. The field is not redrawn, so it keeps the focus and what the
 * user types.
 */
export function useSyncedValue(value, ...inputs) {
  const field = useRef();
  useLayoutEffect(() => {
    if (field.current.value !== value) field.current.value = value;
  }, [value, ...inputs]);
  return field;
}

/** A select. `options` maps values to labels, or lists values for `wordsFor` to label. `any` labels the empty value. */
export function Choice({ label, name, any, options, wordsFor = String, value = "", ...rest }) {
  const pairs = Array.isArray(options) ? options.map((choice) => [choice, wordsFor(choice)]) : Object.entries(options);
  const words = new Map(any ? [["", any], ...pairs] : pairs);
  // A link may carry a value that is not among the options.
  if (!words.has(value)) words.set(value, value);
  const field = useSyncedValue(value, words.size);
  const option = ([choice, text]) => html`
    <option key=${choice} value=${choice}>${text}</option>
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
    <${Field} label=${label}><input ref=${useSyncedValue(value)} ...${rest} /><//>
  `;
}

export const fieldsOf = (form) => Object.fromEntries(new FormData(form));

/**
 * A form whose fields mirror the URL's query. A select applies at once, and a text field on Enter, which also reloads
 * the view.
 */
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

/**
 * A date field. It becomes a text field when a link carries a value such as "yesterday", which only the server can
 * read.
 */
export function DateInput({ value = "", ...rest }) {
  const isDate = !value || new Date(value).toJSON()?.slice(0, 10) === value;
  return html`
    <${Input} type=${isDate ? "date" : "text"} value=${value} ...${rest} />
  `;
}

// A control stays busy at least this long, because a local server may answer between two clicks.
const DOUBLE_MILLISECONDS = 350;

/** The second click of a double click may land on another button, which has replaced the first. */
export const isSecondClick = (event) => event.detail > 1;

/** Returns whether `work` is running, and a handler that starts it unless it is. */
function useOnce(work) {
  const [isBusy, setBusy] = useState(false);
  const start = async (event) => {
    event.preventDefault();
    if (isBusy || isSecondClick(event)) return;
    setBusy(true);
    const rest = new Promise((done) => setTimeout(done, DOUBLE_MILLISECONDS));
    try {
      await work(event.currentTarget);
    } finally {
      await rest;
      setBusy(false);
    }
  };
  return [isBusy, start];
}

/** A button that runs `work` once. It is not `disabled` while busy, because that would drop the focus. */
export function Button({ work, children, ...rest }) {
  const [isBusy, start] = useOnce(work);
  return html`
    <button type="button" aria-disabled=${isBusy} onClick=${start} ...${rest}>${children}</button>
  `;
}

/** A form that runs `work` once, with the form's element as its argument. */
export function Form({ work, children, ...rest }) {
  const [isBusy, start] = useOnce(work);
  return html`
    <form data-sending=${isBusy} onSubmit=${start} ...${rest}>${children}</form>
  `;
}

// Buttons and forms that take a double click, or a double Enter, as one.
import { html, useState } from "./lib.js";

// A server on this machine may answer between the two.
const DOUBLE_MILLISECONDS = 350;

/** It may land on another button, which has taken the place of the first. */
export const isSecondClick = (event) => event.detail > 1;

/** Gives whether `work` is under way, and a handler that starts it unless it is. */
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

/** It is not `disabled` while busy, which would take the focus. */
export function Button({ work, children, ...rest }) {
  const [isBusy, start] = useOnce(work);
  return html`
    <button type="button" aria-disabled=${isBusy} onClick=${start} ...${rest}>${children}</button>
  `;
}

/** `work` gets the form's element. */
export function Form({ work, children, ...rest }) {
  const [isBusy, start] = useOnce(work);
  return html`
    <form data-sending=${isBusy} onSubmit=${start} ...${rest}>${children}</form>
  `;
}

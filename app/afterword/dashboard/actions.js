// Runs actions that change the memory, with a confirmation dialog before and a toast after.
import { key } from "./api.js";
import { Button, isSecondClick } from "./forms.js";
import { html, useEffect, useRef } from "./lib.js";
import { reload } from "./loader.js";
import { route } from "./route.js";
import { createStore } from "./store.js";

const TOAST_MILLISECONDS = 8000;
const question = createStore(null);
const toast = createStore(null);
let actionRoute;

/** Whether the user is still on the page where the last action began. */
export const hasStayed = () => actionRoute === route.get();

/** Asks for confirmation, and resolves to whether the user agreed. Leaving the page counts as no. */
export const confirm = async (title, verb, body) =>
  hasStayed() && new Promise((answer) => question.set({ title, verb, body, answer }));

export const showToast = (text, more = {}) => toast.set({ text, ...more });

/** Reloads the page's data, and returns the error for an action on something that changed after it was shown. */
export function changedMeanwhile(name) {
  reload();
  return new Error(`${name} was changed elsewhere meanwhile, so nothing was done. Look at it again.`);
}

/** Runs `work`, which returns the toast's text, or `{ text, undo }`, or nothing if the user cancelled. */
export async function act(work) {
  actionRoute = route.get();
  try {
    const outcome = await work();
    if (!outcome) return;
    toast.set(typeof outcome === "string" ? { text: outcome } : outcome);
    reload();
    keepFocus();
  } catch (error) {
    showToast(error.message, { isBad: true });
  }
}

/** Moves the focus to the main content if the focused control disappears, now or after the reload. */
function keepFocus() {
  const main = document.querySelector("main");
  const recover = () => document.activeElement === document.body && main?.focus({ preventScroll: true });
  const watcher = new MutationObserver(recover);
  watcher.observe(document.body, { childList: true, subtree: true });
  setTimeout(() => watcher.disconnect(), TOAST_MILLISECONDS);
}

export const Action = ({ work, ...rest }) => html`
  <${Button} work=${() => act(work)} ...${rest} />
`;

export function Dialog() {
  const pending = question.use();
  const dialog = useRef();
  useEffect(() => {
    if (pending) dialog.current.showModal();
  }, [pending]);
  useEffect(() => {
    if (!hasStayed()) dialog.current?.close();
  }, [route.use()]);
  if (!pending) return null;
  const agree = (event) => isSecondClick(event) || dialog.current.close("yes");
  const closed = () => {
    pending.answer(dialog.current.returnValue === "yes");
    question.set(null);
  };
  return html`
    <dialog ref=${dialog} onClose=${closed} aria-labelledby="question">
      <h2 id="question">${pending.title}</h2>
      ${pending.body}
      <div class="row end">
        <button autofocus onClick=${() => dialog.current.close()}>Cancel</button>
        <button class="danger solid" onClick=${agree}>${pending.verb}</button>
      </div>
    </dialog>
  `;
}

export function Toast() {
  const message = toast.use();
  // A toast and its Undo belong to one user, so it is dismissed when the user or key changes.
  useEffect(() => () => toast.set(null), [route.use().query.user, key.use()]);
  useEffect(() => {
    if (!message || message.isBad || message.undo) return;
    const timer = setTimeout(() => toast.set(null), TOAST_MILLISECONDS);
    return () => clearTimeout(timer);
  }, [message]);
  return html`
    <div class="toasts" role="status">
      ${
        message &&
        html`
          <div class="toast ${message.isBad ? "bad" : ""}">
            <span>${message.text}</span>
            ${
              message.undo &&
              html`
                <${Action} work=${message.undo}>Undo<//>
              `
            }
            <button aria-label="Dismiss" onClick=${() => toast.set(null)}>×</button>
          </div>
        `
      }
    </div>
  `;
}

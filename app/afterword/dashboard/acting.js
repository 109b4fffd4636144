// Changes to the memory: asking first, doing it, and saying how it went.
import { key } from "./api.js";
import { html, useEffect, useRef } from "./lib.js";
import { reload } from "./loading.js";
import { Button, isSecondClick } from "./once.js";
import { route } from "./route.js";
import { shared } from "./shared.js";

const TOAST_MILLISECONDS = 8000;
const question = shared(null);
const toast = shared(null);
let actingOn;

/** Whether the user is still where the last action began. */
export const hasStayed = () => actingOn === route.get();

/** Resolves to whether the user agreed. To leave the page is to say no. */
export const confirm = async (title, verb, body) =>
  hasStayed() && new Promise((answer) => question.set({ title, verb, body, answer }));

export const say = (text, more = {}) => toast.set({ text, ...more });

/** The error for a decision on something that is no longer as it was shown. The page is read again. */
export function changedMeanwhile(name) {
  reload();
  return new Error(`${name} was changed elsewhere meanwhile, so nothing was done. Look at it again.`);
}

/** `work` gives what to say, perhaps as `{ text, undo }`, or nothing if the user thought again. */
export async function act(work) {
  actingOn = route.get();
  try {
    const said = await work();
    if (!said) return;
    toast.set(typeof said === "string" ? { text: said } : said);
    reload();
    keepFocus();
  } catch (error) {
    say(error.message, { isBad: true });
  }
}

/** The control that was used may be gone, now or once the page is read again. */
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
  const asked = question.use();
  const dialog = useRef();
  useEffect(() => {
    if (asked) dialog.current.showModal();
  }, [asked]);
  useEffect(() => {
    if (!hasStayed()) dialog.current?.close();
  }, [route.use()]);
  if (!asked) return null;
  const agree = (event) => isSecondClick(event) || dialog.current.close("yes");
  const closed = () => {
    asked.answer(dialog.current.returnValue === "yes");
    question.set(null);
  };
  return html`
    <dialog ref=${dialog} onClose=${closed} aria-labelledby="question">
      <h2 id="question">${asked.title}</h2>
      ${asked.body}
      <div class="row end">
        <button autofocus onClick=${() => dialog.current.close()}>Cancel</button>
        <button class="danger solid" onClick=${agree}>${asked.verb}</button>
      </div>
    </dialog>
  `;
}

export function Toast() {
  const said = toast.use();
  // Its words and its Undo are one user's.
  useEffect(() => () => toast.set(null), [route.use().query.user, key.use()]);
  useEffect(() => {
    if (!said || said.isBad || said.undo) return;
    const timer = setTimeout(() => toast.set(null), TOAST_MILLISECONDS);
    return () => clearTimeout(timer);
  }, [said]);
  return html`
    <div class="toasts" role="status">
      ${
        said &&
        html`
          <div class="toast ${said.isBad ? "bad" : ""}">
            <span>${said.text}</span>
            ${
              said.undo &&
              html`
                <${Action} work=${said.undo}>Undo<//>
              `
            }
            <button aria-label="Dismiss" onClick=${() => toast.set(null)}>×</button>
          </div>
        `
      }
    </div>
  `;
}

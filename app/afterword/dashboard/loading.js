// Reading from the server, and what is shown meanwhile or when it fails.
import { Failure } from "./failure.js";
import { html, useEffect, useRef, useState } from "./lib.js";
import { Empty } from "./parts.js";
import { here, route } from "./route.js";
import { shared } from "./shared.js";

/** It is raised after each change to the memory, and whatever is on the page is read again. */
const revision = shared(0);
export const reload = () => revision.set(revision.get() + 1);

/** The last result stays while the next is on its way, and a late reply is dropped. */
export function useLoad(load, ...inputs) {
  const [state, setState] = useState({});
  const asked = JSON.stringify([inputs, route.get().query.user]);
  const turn = `${revision.use()} ${asked}`;
  const latest = useRef();
  useEffect(() => {
    latest.current = turn;
    const settle = (result) => latest.current === turn && setState((old) => ({ turn, asked, ...result(old) }));
    load().then(
      (data) => settle(() => ({ data })),
      // What is on the page stays, with any draft in it, unless it is gone.
      (error) => settle((old) => ({ error, data: old.asked === asked && error.status !== 404 ? old.data : undefined })),
    );
  }, [turn]);
  return { ...state, busy: state.turn !== turn };
}

function Content({ data, empty, cursor, children }) {
  if (data === undefined)
    return html`
      <p class="waiting soft">Loading…</p>
    `;
  if (!empty || data.results.length) return children(data);
  if (!cursor) return empty;
  return html`
    <${Empty} title="The list ends before this page."><a href=${here({})}>Back to the start.</a><//>
  `;
}

/** `children` is a function of the data. `empty` stands in for a list without results, unless `cursor` is past its end. */
export function Loaded({ state: { data, error, busy }, ...content }) {
  const failure =
    error &&
    !busy &&
    html`
      <${Failure} error=${error} retry=${reload} />
    `;
  if (failure && data === undefined) return failure;
  return html`
    <div class="loaded" aria-busy=${busy}>
      ${failure}
      ${
        data?.hint &&
        html`
          <p class="notice">${data.hint}</p>
        `
      }
      <${Content} data=${data} ...${content} />
    </div>
  `;
}

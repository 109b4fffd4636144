// Loads a view's data from the server, and shows the loading, empty and error states.
import { Empty } from "./components.js";
import { sentence } from "./format.js";
import { html, useEffect, useRef, useState } from "./lib.js";
import { here, href, route } from "./route.js";
import { createStore } from "./store.js";

// These fields of the API have other names in the dashboard's links.
const LINK_NAMES = { around: "turn", as_of: "at", group_id: "group", query: "q", user_id: "user" };

/** Retrying a refused link would not help, so this offers the same link without the refused fields. */
function Unreadable({ error: { message, faults } }) {
  const { query } = route.get();
  const fields = new Set(faults.map(({ field }) => field.replace(/\W.*/s, "")));
  // A link without its id would lead nowhere, so the id is never left out.
  const names = [...fields].map((field) => LINK_NAMES[field] ?? field).filter((name) => name !== "id" && name in query);
  const causes = new Set(faults.map(({ cause }) => cause));
  const without = here({ cursor: query.cursor, ...Object.fromEntries(names.map((name) => [name, null])) });
  const listed = names.map((name) => `“${name}”`).join(" and ");
  return html`
    <div role="alert">
      <${Empty} title=${listed ? `The value of ${listed} cannot be used.` : "This link cannot be read."}>
        ${sentence([...causes].join("; ") || message)}${" "}
        <a href=${listed ? without : "#/search"}>${listed ? "Leave it out." : "Go to the search."}</a>
      <//>
    </div>
  `;
}

function Failure({ error, retry }) {
  if ([400, 422].includes(error.status))
    return html`
      <${Unreadable} error=${error} />
    `;
  if (error.status === 404) {
    return html`
      <${Empty} title="It is not here.">
        It may have been forgotten, or be another user's.${" "}
        <a href=${href("search")}>Go to the search.</a>
      <//>
    `;
  }
  return html`
    <div class="notice bad" role="alert">
      <span>${error.message}</span>
      <button onClick=${retry}>Try again</button>
    </div>
  `;
}

/** This counter goes up after each change to the memory, which reloads everything on the page. */
const revision = createStore(0);
export const reload = () => revision.set(revision.get() + 1);

/** Runs `load` whenever `inputs` change. The last result stays until the next arrives, and a stale reply is dropped. */
export function useLoad(load, ...inputs) {
  const [state, setState] = useState({});
  const inputsKey = JSON.stringify([inputs, route.get().query.user]);
  const request = `${revision.use()} ${inputsKey}`;
  const latest = useRef();
  useEffect(() => {
    latest.current = request;
    const settle = (result) =>
      latest.current === request && setState((old) => ({ request, inputsKey, ...result(old) }));
    load().then(
      (data) => settle(() => ({ data })),
      // After an error the page keeps its data, and any draft in it, unless the error is a 404.
      (error) =>
        settle((old) => ({ error, data: old.inputsKey === inputsKey && error.status !== 404 ? old.data : undefined })),
    );
  }, [request]);
  return { ...state, busy: state.request !== request };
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

/**
 * Renders the state of `useLoad`. `children` is a function of the data. `empty` replaces a list without results, unless
 * `cursor` is past the list's end.
 */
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

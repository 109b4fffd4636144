// What the views share. Where the user is lives in the URL, so that any view can be linked to.
import { useEffect, useRef, useState } from "./lib.js";

export function shared(value) {
  const listeners = new Set();
  return {
    get: () => value,
    set(next) {
      value = next;
      listeners.forEach((listener) => listener({}));
    },
    use() {
      const [, redraw] = useState();
      const drawn = value;
      useEffect(() => {
        listeners.add(redraw);
        if (value !== drawn) redraw({});
        return () => listeners.delete(redraw);
      }, []);
      return value;
    },
  };
}

// It is all in the fragment, which reaches no server's or proxy's log.
function read() {
  const [, view, query] = location.hash.match(/^#?\/?([^?]*)\??(.*)$/s);
  return { view: view || "search", query: given(Object.fromEntries(new URLSearchParams(query))) };
}

export const route = shared(read());
addEventListener("hashchange", () => route.set(read()));

export function given(fields) {
  return Object.fromEntries(Object.entries(fields).filter(([, own]) => own != null && own !== ""));
}

export function href(view, query = {}) {
  const { project, user } = route.get().query;
  const text = String(new URLSearchParams(given({ project, user, ...query })));
  return `#/${view}${text && "?"}${text}`;
}

/** A link to this view, with some of its fields changed. Any change goes back to the first page. */
export function here(changes) {
  const { view, query } = route.get();
  const isAnothers = "user" in changes && changes.user !== (query.user ?? "");
  if (isAnothers) return href(view === "memory" ? "search" : view, { user: changes.user, project: null });
  return href(view, { ...query, cursor: null, ...changes });
}

export function go(link, { replace = false } = {}) {
  history[replace ? "replaceState" : "pushState"](null, "", link);
  route.set(read());
}

/** It is raised after each change to the memory, and whatever is on the page is read again. */
export const revision = shared(0);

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

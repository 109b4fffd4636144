// The router. The current view and its query live in the URL, so that any view can be linked to.
import { createStore } from "./store.js";

// The route is in the fragment, so it reaches no server's or proxy's log.
function read() {
  const [, view, query] = location.hash.match(/^#?\/?([^?]*)\??(.*)$/s);
  const filled = [...new URLSearchParams(query)].filter(([, value]) => value.trim());
  return { view: view || "search", query: Object.fromEntries(filled) };
}

export const route = createStore(read());
addEventListener("hashchange", () => route.set(read()));

export function withoutEmpty(fields) {
  return Object.fromEntries(Object.entries(fields).filter(([, value]) => value != null && value !== ""));
}

export function href(view, query = {}) {
  const { project, user } = route.get().query;
  const text = String(new URLSearchParams(withoutEmpty({ project, user, ...query })));
  return `#/${view}${text && "?"}${text}`;
}

/** Returns a link to this view with some fields changed. Any change goes back to the first page. */
export function here(changes) {
  const { view, query } = route.get();
  const isOtherUser = "user" in changes && (changes.user ?? "") !== (query.user ?? "");
  if (isOtherUser) return href(view === "memory" ? "search" : view, { user: changes.user, project: null });
  return href(view, { ...query, cursor: null, ...changes });
}

export function go(link, { replace = false, state = null } = {}) {
  history[replace ? "replaceState" : "pushState"](state, "", link);
  route.set(read());
}

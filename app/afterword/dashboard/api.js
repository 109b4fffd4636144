// Calls the public API, as the user that the URL names and with this tab's key.
import { go, route, withoutEmpty } from "./route.js";
import { createStore } from "./store.js";

const KEY = "afterword.key";
export const MAX_IDS = 1000;

// `afterword dashboard` hands a key over in the fragment, which reaches no server.
if (location.hash.startsWith("#key=")) {
  sessionStorage.setItem(KEY, new URLSearchParams(location.hash.slice(1)).get("key"));
  go(location.pathname, { replace: true });
}

export const key = createStore(sessionStorage.getItem(KEY));

export function storeKey(value) {
  if (value) sessionStorage.setItem(KEY, value);
  else sessionStorage.removeItem(KEY);
  key.set(value);
}

/** A failed request. `faults` lists the fields that the server could not read, each as `{ field, cause }`. */
class ApiError extends Error {
  constructor(message, status, faults = []) {
    super(message);
    this.status = status;
    this.faults = faults;
  }
}

export async function send(method, path, { query = {}, body, as = key.get() } = {}) {
  const search = new URLSearchParams(withoutEmpty(query));
  let response;
  try {
    const headers = as ? { Authorization: `Bearer ${as}` } : {};
    // The URL is relative, so that the dashboard also works under a proxy's prefix.
    response = await fetch(`.${path}?${search}`, { method, headers, body, cache: "no-store" });
  } catch {
    throw new ApiError("The server does not answer. Start it with `afterword serve`.", 0);
  }
  const isJson = response.headers.get("Content-Type")?.includes("json");
  const reply = await (isJson ? response.json() : response.text());
  if (response.ok) return reply;
  if (response.status === 401 && as && as === key.get()) storeKey(null);
  const cause = reply.detail ?? reply.error_description ?? `The server said ${response.status}.`;
  throw new ApiError(cause, response.status, reply.errors);
}

const withUser = (fields) => withoutEmpty({ user_id: route.get().query.user, ...fields });
const withBody = (method) => (path, fields) => send(method, path, { body: JSON.stringify(withUser(fields)) });

export const get = (path, fields) => send("GET", path, { query: withUser(fields) });
export const remove = (path, fields) => send("DELETE", path, { query: withUser(fields) });
export const post = withBody("POST");
export const put = withBody("PUT");

/** Returns a memory's API path. The id comes from the URL, so it is checked: it must not name another route. */
export function memoryPath(id, action = "") {
  if (!/^[a-z]:\d+$/i.test(id ?? "")) throw new ApiError("That is no id, such as e:12.", 422);
  return `/api/memory/${id}${action && "/"}${action}`;
}

/** Fetches full memories into a map by id, without counting that as a use. */
export async function fetchMemories(ids) {
  const wanted = [...new Set(ids.filter(Boolean))].slice(0, MAX_IDS);
  const found = wanted.length ? (await post("/api/fetch", { ids: wanted, use: false })).results : [];
  return new Map(found.map((memory) => [memory.id, memory]));
}

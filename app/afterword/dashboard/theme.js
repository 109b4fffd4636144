// The light or dark theme, which follows the system until the user chooses one.
import { createStore } from "./store.js";

const KEY = "afterword.theme";
const system = matchMedia("(prefers-color-scheme: dark)");
export const theme = createStore();

function apply() {
  const name = localStorage.getItem(KEY) ?? (system.matches ? "dark" : "light");
  document.documentElement.dataset.theme = name;
  theme.set(name);
}

export function switchTheme() {
  const next = theme.get() === "dark" ? "light" : "dark";
  if ((next === "dark") === system.matches) localStorage.removeItem(KEY);
  else localStorage.setItem(KEY, next);
  apply();
}

/** Returns a theme colour's value, because a canvas cannot use CSS variables. */
export const colour = (name) => getComputedStyle(document.documentElement).getPropertyValue(`--${name}`).trim();

system.addEventListener("change", apply);
apply();

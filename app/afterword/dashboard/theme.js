// Light or dark: the system's, until the user chooses.
import { shared } from "./shared.js";

const KEY = "afterword.theme";
const system = matchMedia("(prefers-color-scheme: dark)");
export const theme = shared();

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

/** A canvas knows no CSS variables. */
export const colour = (name) => getComputedStyle(document.documentElement).getPropertyValue(`--${name}`).trim();

system.addEventListener("change", apply);
apply();

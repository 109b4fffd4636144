// Keyboard shortcuts.
import { useLayoutEffect } from "./lib.js";

/** Whether a finger is the pointer, so that the only keyboard is probably on the screen. */
export const isTouchScreen = matchMedia("(pointer: coarse)").matches;

/** Returns the pressed key, or null if it is meant for the browser or a form. */
export function shortcut({ key, ctrlKey, metaKey, target }) {
  return ctrlKey || metaKey || target.closest("input, textarea, select, dialog, .editor") ? null : key;
}

/** Calls `step` with 1 when j is pressed, and with -1 when k is. */
export function useStepKeys(step) {
  useLayoutEffect(() => {
    const pressed = (event) => {
      const by = { j: 1, k: -1 }[shortcut(event)];
      if (by) step(by);
    };
    addEventListener("keydown", pressed);
    return () => removeEventListener("keydown", pressed);
  });
}

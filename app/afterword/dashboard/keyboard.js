// Keyboard shortcuts.

/** Whether a finger is the pointer, so that the only keyboard is probably on the screen. */
export const isTouchScreen = matchMedia("(pointer: coarse)").matches;

/** Returns the pressed key, or null if it is meant for the browser or a form. */
export function shortcut({ key, ctrlKey, metaKey, target }) {
  return ctrlKey || metaKey || target.closest("input, textarea, select, dialog, .editor") ? null : key;
}

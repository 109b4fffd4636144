// The keyboard's shortcuts.

/** Whether a finger is the pointer, so that the only keyboard is probably on the screen. */
export const isTouched = matchMedia("(pointer: coarse)").matches;

/** The key that was pressed, unless it is the browser's or a form's. */
export function shortcut({ key, ctrlKey, metaKey, target }) {
  return ctrlKey || metaKey || target.closest("input, textarea, select, dialog, .editor") ? null : key;
}

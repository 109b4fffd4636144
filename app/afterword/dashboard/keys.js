// The keyboard's shortcuts.

export const isTouched = !matchMedia("(pointer: fine)").matches;
/** The key that was pressed, unless it is the browser's or a form's. */
export function shortcut({ key, ctrlKey, metaKey, target }) {
  return ctrlKey || metaKey || target.closest("input, textarea, select, dialog, .editor") ? null : key;
}

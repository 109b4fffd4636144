// Keeps the reader's place in the browser's history entry, so that Back and a reload return to it. The place is how
// far the page is scrolled, and which folds are open.
import { useLayoutEffect, useState } from "./lib.js";
import { go, route } from "./route.js";

// Browsers limit how often the history may be written, so it is written when the scrolling rests.
const REST_MILLISECONDS = 150;

const keep = (fields) => history.replaceState({ ...history.state, ...fields }, "");

/**
 * Returns to the kept position once `useLoad` has its data, which is too late for the browser to do so. `arrive` then
 * runs, and is told whether there was such a position.
 */
export function usePlace({ data, busy }, arrive) {
  const isDrawn = data !== undefined && !busy;
  useLayoutEffect(() => {
    if (!isDrawn) return;
    const top = history.state?.top;
    if (top !== undefined) scrollTo(0, top);
    arrive?.(top !== undefined);

    const { hash } = location;
    const save = () => location.hash === hash && keep({ top: scrollY });
    let timer;
    const scrolled = () => {
      clearTimeout(timer);
      timer = setTimeout(save, REST_MILLISECONDS);
    };
    addEventListener("scroll", scrolled);
    addEventListener("click", save, true);
    return () => {
      clearTimeout(timer);
      removeEventListener("scroll", scrolled);
      removeEventListener("click", save, true);
    };
  }, [isDrawn, route.get()]);
}

/** Returns whether a fold is open, and a function that sets that. Only a fold with a `name` is part of the place. */
export function useFold(name, isOpenAtFirst = false) {
  const [choice, setChoice] = useState({});
  const setOpen = (isOpen) => {
    if (name) keep({ folds: { ...history.state?.folds, [name]: isOpen } });
    setChoice({ isOpen });
  };
  return [(name ? history.state?.folds?.[name] : choice.isOpen) ?? isOpenAtFirst, setOpen];
}

/** Goes to another spot of the same view. The folds stay as they are, and Back gains no step. */
export const moveTo = (link) => go(link, { replace: true, state: { folds: history.state?.folds } });

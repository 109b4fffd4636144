// A store: a value that any module can set, and that redraws the components which use it.
import { useEffect, useState } from "./lib.js";

export function createStore(value) {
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

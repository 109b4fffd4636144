// A value that several components draw, and that any module can set.
import { useEffect, useState } from "./lib.js";

export function shared(value) {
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

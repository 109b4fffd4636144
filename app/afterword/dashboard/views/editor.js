// Rewording a note.
import { act } from "../acting.js";
import { memoryPath, put } from "../api.js";
import { Choice, Field, Input, fieldsOf } from "../fields.js";
import { TYPES } from "../format.js";
import { html, useLayoutEffect, useRef } from "../lib.js";

export function Editor({ note: latest, close }) {
  const note = useRef(latest).current;
  const form = useRef();
  const opened = useRef();
  useLayoutEffect(() => {
    opened.current = fieldsOf(form.current);
    form.current.elements.body.focus();
  }, []);
  const save = (event) => {
    event.preventDefault();
    // Only what was changed here: an agent may have changed the rest since.
    const changed = Object.entries(fieldsOf(form.current)).filter(([name, own]) => own !== opened.current[name]);
    const fields = Object.fromEntries(changed);
    if ("tags" in fields) fields.tags = fields.tags.split(",").filter((own) => own.trim());
    if (!changed.length) return close();
    act(async () => {
      await put(memoryPath(note.id), fields);
      close();
      return "Saved. The earlier text is kept as a revision.";
    });
  };
  return html`
    <form class="editor" ref=${form} onSubmit=${save}>
      <${Field} label="Text"><textarea name="body" rows="8" required defaultValue=${note.body}></textarea><//>
      <${Input} label="One line for the board" name="hook" required value=${note.hook} />
      <div class="fields">
        <${Input} label="Tags" name="tags" value=${note.tags.join(", ")} />
        <${Choice} label="Type" name="memory_type" value=${note.memory_type} options=${TYPES} />
      </div>
      <div class="row">
        <button class="solid">Save</button>
        <button type="button" onClick=${close}>Cancel</button>
      </div>
    </form>
  `;
}

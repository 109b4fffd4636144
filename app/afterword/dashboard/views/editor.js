// Rewording a note.
import { act } from "../acting.js";
import { memoryPath, put } from "../api.js";
import { Choice, Field, Input, fieldsOf } from "../fields.js";
import { TYPES, listText } from "../format.js";
import { html, useLayoutEffect, useRef } from "../lib.js";
import { Form } from "../once.js";

export function Editor({ note: latest, close, cancel }) {
  // The fields keep what the note was when they opened, whatever is read meanwhile.
  const note = useRef(latest).current;
  const text = useRef();
  const opened = useRef();
  useLayoutEffect(() => {
    opened.current = fieldsOf(text.current.form);
    text.current.focus();
  }, []);
  const save = async (form) => {
    // Only what was changed here: an agent may have changed the rest since.
    const changed = Object.entries(fieldsOf(form)).filter(([name, own]) => own !== opened.current[name]);
    if (!changed.length) return close();
    const fields = Object.fromEntries(changed);
    // An empty text would not be sent.
    if (fields.tags === "") fields.tags = [];
    if (fields.hook === "") fields.hook = " ";
    await act(async () => {
      await put(memoryPath(note.id), fields);
      close();
      return "body" in fields ? "Saved. The earlier text is kept as a revision." : "Saved.";
    });
  };
  return html`
    <${Form} class="editor" work=${save}>
      <${Field} label="Text">
        <textarea ref=${text} name="body" rows="8" required defaultValue=${note.body}></textarea>
      <//>
      <${Input} label="One line for the board" name="hook" value=${note.hook} />
      <div class="fields">
        <${Input} label="Tags" name="tags" value=${listText(note.tags)} />
        <${Choice} label="Type" name="memory_type" options=${TYPES} value=${note.memory_type} />
      </div>
      <div class="row">
        <button class="solid">Save</button>
        <button type="button" onClick=${cancel}>Cancel</button>
      </div>
    <//>
  `;
}

// A form for a command's arguments, made from its schema.

/** @import {Field, Form} from "../types.js" */
import { h } from "../dom.js";
import { keepDraft, readDraft } from "../drafts.js";
import { sentence } from "../words.js";
import { close, enter, titleBar } from "./dialog.js";

const LONG_TEXTS = ["text", "task", "goal", "prompt", "note", "content", "message", "old", "new"];

/** @param {Form} form */
function draftName({ payload }) {
  // The arguments may hold a key that was typed on the command's line.
  const named = payload.command === "model_setup" ? [payload.command, payload.args?.provider] : payload;
  return `form ${JSON.stringify(named)}`;
}

/**
 * A draft is kept until its command has succeeded, or its form is cancelled.
 * @param {Form} form
 */
export function forgetDraft(form) {
  keepDraft(draftName(form), "");
}

/**
 * @param {Form} asked
 * @param {(typed: Record<string, string>) => void} submit
 * @param {string} [problem] Why the last try failed.
 */
export function showForm(asked, submit, problem) {
  const [{ title, fields }, draft] = [asked, JSON.parse(readDraft(draftName(asked)) || "{}")];
  const controls = fields.map((field) => control({ ...field, text: draft[field.name] ?? field.text }));
  const oninput = () => {
    const kept = controls.filter(({ type }) => type !== "password");
    keepDraft(draftName(asked), JSON.stringify(Object.fromEntries(kept.map(({ name, value }) => [name, value]))));
  };
  const onsubmit = (/** @type {Event} */ event) => {
    event.preventDefault();
    submit(Object.fromEntries(controls.map(({ name, value }) => [name, value])));
  };
  const onkeydown = (/** @type {KeyboardEvent} */ event) => {
    if (event.key !== "Enter" || event.shiftKey || event.isComposing || !(event.target instanceof HTMLTextAreaElement))
      return;
    event.preventDefault();
    form.requestSubmit();
  };
  const option = (/** @type {string} */ value) => h("option", { value });
  const rows = fields.map(({ name, hint, isRequired, choices }, index) =>
    h(
      "div.field",
      h("label", { for: `field-${name}` }, sentence(name), !isRequired && h("span.muted", " optional")),
      controls[index],
      h("datalist", { id: `choices-${name}` }, choices.map(option)),
      h("small.muted", { id: `hint-${name}` }, hint),
    ),
  );
  const form = h(
    "form",
    { onsubmit, onkeydown, oninput },
    h("div.body", problem && h("p.problem", { role: "alert" }, problem), rows),
    h(
      "div.foot.actions",
      h("button.primary", "Run"),
      h("button", { type: "button", onclick: () => (forgetDraft(asked), close()) }, "Cancel"),
    ),
  );
  const first = controls.find((control) => !control.value && !(control instanceof HTMLSelectElement));
  enter("form", first ?? controls[0] ?? form, titleBar("command", title), form);
}

/** @param {Field} field */
function control({ name, isRequired, isSecret, isSwitch, choices, text }) {
  const common = { id: `field-${name}`, name, required: isRequired, "aria-describedby": `hint-${name}` };
  if (isSwitch) {
    const chosen = { true: "yes", false: "no" }[text] ?? text;
    const options = ["", ...choices].map((value) =>
      h("option", { value, selected: value === chosen }, value || "default"),
    );
    return h("select", common, options);
  }
  if (LONG_TEXTS.includes(name)) return h("textarea", { ...common, rows: 2 }, text);
  return h("input", {
    ...common,
    type: isSecret ? "password" : "text",
    value: text,
    list: !isSecret && `choices-${name}`,
    autocomplete: "off",
  });
}

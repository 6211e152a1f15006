// The keyboard of a running `!` command. It is a field of its own, so that the command never gets words for the agent.

import { h } from "../dom.js";

/** @param {(keys: string) => Promise<unknown>} type Rejects if the keys did not arrive. */
export function shellInput(type) {
  const label = "Input for the running command";
  const input = h("input", { "aria-label": label, placeholder: label, autocomplete: "off", spellcheck: "false" });
  const onsubmit = (/** @type {Event} */ event) => {
    event.preventDefault();
    const line = input.value;
    input.value = "";
    type(`${line}\r`).catch(() => (input.value = line + input.value));
  };
  return h("form.shell-input", { hidden: true, onsubmit }, input);
}

// What is shown in place of the whole page when the hub does not let it in.

/** @import {Child} from "../dom.js" */
import { setToken } from "../api.js";
import { fill, h } from "../dom.js";

/** @param {string} problem */
export function signIn(problem) {
  const input = h("input", { id: "token", type: "password", required: true, autocomplete: "off" });
  const onsubmit = (/** @type {Event} */ event) => {
    event.preventDefault();
    setToken(input.value.replace(/^.*#token=/, ""));
    location.reload();
  };
  const advice = h(
    "p.muted",
    "Open the link that ",
    h("code", "bailiwick serve"),
    " printed, or paste its token here.",
  );
  const form = h(
    "form",
    { onsubmit },
    h("div.field", h("label", { for: "token" }, "Token"), input),
    h("button.primary", "Sign in"),
  );
  alone("Sign in", problem, advice, form);
  input.focus();
}

/** @param {string} problem */
export function unavailable(problem) {
  alone("This cannot be opened", problem, h("a.button", { href: "/" }, "Go to the hub's own workspace"));
}

/**
 * @param {string} title
 * @param {string} problem
 * @param {...Child} content
 */
function alone(title, problem, ...content) {
  document.title = `${title} · bailiwick`;
  const logo = h("img", { src: "/icon.svg", alt: "bailiwick", width: 44, height: 44 });
  fill(
    document.body,
    h("main.alone.card", logo, h("h1", title), problem && h("p.problem", { role: "alert" }, problem), ...content),
  );
}

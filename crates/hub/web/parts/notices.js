// Short notices in the corner. A failure stays until it is dismissed.

import { h } from "../dom.js";
import { icon } from "./icons.js";

const SHOWN_MS = 5000;

export const notices = h("div.notices", { role: "status" });

/**
 * @param {boolean} isGood
 * @param {string} message
 */
export function notify(isGood, message) {
  const dismiss = h("button.plain", { "aria-label": "Dismiss", onclick: () => notice.remove() }, icon("close"));
  const kind = isGood ? "good" : "bad";
  /** @type {HTMLElement} */
  const notice = h("div", { class: `notice ${kind}` }, icon(kind), h("p", message), dismiss);
  notices.append(notice);
  if (isGood) setTimeout(() => notice.remove(), SHOWN_MS);
}

// Short notices, in a strip of their own below the view. A failure stays until it is dismissed.

/** @import {Child} from "../dom.js" */
import { h, update } from "../dom.js";
import { icon } from "./icons.js";

const SHOWN_MS = 5000;
/** What ends sooner needs no word. */
const SLOW_MS = 400;

export const notices = h("div.notices", { role: "status" });

/**
 * @param {boolean} isGood
 * @param {string} message
 * @param {Child} [steps] Buttons for what can be done next.
 */
export function notify(isGood, message, steps) {
  const dismiss = h("button.plain", { "aria-label": "Dismiss", onclick: () => notice.remove() }, icon("close"));
  const [kind, actions] = [isGood ? "good" : "bad", h("div.actions", { onclick: () => notice.remove() }, steps)];
  /** @type {HTMLElement} */
  const notice = h("div", { class: `notice ${kind}` }, icon(kind), h("p", message), actions, dismiss);
  notices.append(notice);
  if (isGood && !actions.childElementCount) setTimeout(() => notice.remove(), SHOWN_MS);
  return notice;
}

/**
 * Counts the seconds of `work`: in `place` while that is on screen, and otherwise in a notice.
 * @param {string} title
 * @param {Promise<unknown>} work
 * @param {HTMLElement} place
 */
export function showProgress(title, work, place) {
  const [began, line] = [Date.now(), h("p.loading", { "aria-live": "off" })];
  const notice = h("div.notice", line);
  const clock = setInterval(() => {
    const seconds = `${Math.floor((Date.now() - began) / 1000)} s`;
    if (place.checkVisibility()) return update(place, `Running… ${seconds}`);
    update(line, `${title}… ${seconds}`);
    if (!notice.isConnected) notices.append(notice);
  }, SLOW_MS);
  const end = () => (clearInterval(clock), notice.remove());
  work.then(end, end);
}

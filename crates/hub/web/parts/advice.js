// A reason or a notice that is worded for the command line, in the page's words and with a button for each next step.

/** @import {Advised} from "../types.js" */
import { get } from "../api.js";
import { fill, h, keyed } from "../dom.js";
import { stepButtons } from "../palette/run.js";
import { visible } from "../words.js";

/**
 * For `update`.
 * @param {string} text
 * @param {{intent?: string, isNotice?: boolean, isInLink?: boolean, otherwise?: HTMLElement | false}} [about]
 *   A link can hold no buttons. `otherwise` is offered where the text names no step.
 */
export function advised(text, { intent, isNotice, isInLink, otherwise } = {}) {
  return keyed(`advice ${text}`, intent, () => {
    const element = h("div.advised");
    const draw = (/** @type {Advised} */ { text, steps }) =>
      fill(
        element,
        h("p", visible(text)),
        !isInLink && (steps.length > 0 || otherwise) && h("div.actions", steps.length ? stepButtons(steps) : otherwise),
      );
    const asItIs = () => draw({ text, steps: [] });
    if (/`bailiwick |--/.test(text))
      get("/api/advice", { text, intent, notice: isNotice ? "true" : "" }).then(draw, asItIs);
    else asItIs();
    return element;
  });
}

// Comments in a review, and the controls that a diff gets for making them and for dropping a hunk.

/** @import {FilePatch, Numbered} from "./diff.js" */
import { h } from "../dom.js";
import { commandButton, run } from "../palette/run.js";
import { visible } from "../words.js";
import { badge, printed } from "./basics.js";

/** @typedef {{id: number, from: string, path: string | null, place: string, quote: string, text: string,
 *   answer: string | null, old_line: number | null, new_line: number | null}} Comment */

/**
 * @param {Comment} comment
 * @param {boolean} withQuote
 */
export function commentCard({ from, place, quote, text, answer }, withQuote) {
  return h(
    "article.comment",
    h("div.facts", badge(answer === null ? "open" : "answered"), h("b", visible(`From ${from}`)), visible(place)),
    withQuote && quote && printed(quote),
    h("p", visible(text)),
    answer && h("p.answer", h("b", "Answer: "), visible(answer)),
  );
}

/**
 * Gives what `diffLines` does to each line of `file`. A comment that finds its line is passed to `onPlaced`.
 * @param {string} intent
 * @param {FilePatch} file
 * @param {Comment[]} comments
 * @param {(comment: Comment) => void} onPlaced
 */
export function reviewedLines(intent, { path, hunks, versions }, comments, onPlaced) {
  /** @type {(Numbered & {button: HTMLElement})[]} */
  const lines = [];
  let [pressed, hunkCount] = [-1, 0];
  const comment = (/** @type {number} */ one, /** @type {number} */ other) => {
    const chosen = lines.slice(Math.min(one, other), Math.max(one, other) + 1);
    // Removed lines have numbers only on the old side.
    const side = chosen.some(({ numbers }) => numbers[1]) ? 1 : 0;
    const numbers = chosen.map((line) => line.numbers[side]).filter(Boolean);
    const range = numbers.length > 1 ? `${numbers[0]}-${numbers.at(-1)}` : numbers[0];
    run("comment", { intent, place: `${path}:${range}`, version: versions[side] }, ["text", "place"]);
  };
  return (/** @type {Numbered} */ line) => {
    const { element, kind, numbers } = line;
    if (kind === "hunk") {
      const [hunk, name] = [hunks[hunkCount++], `Drop hunk ${hunkCount} of ${path}`];
      const args = { intent, place: path, hunk };
      element.append((hunk && commandButton("Drop hunk", "drop", { args, style: "plain", name })) || "");
    }
    if (!numbers.some(Boolean)) return element;
    const index = lines.length;
    const button = h("button.remark", {
      "aria-label": `Comment on ${numbers[1] ? `line ${numbers[1]}` : `removed line ${numbers[0]}`} of ${path}`,
      title: "Comment. Drag for several lines.",
      tabindex: index ? -1 : 0,
      onclick: () => comment(index, index),
      onpointerdown: () => {
        pressed = index;
        addEventListener("pointerup", () => (pressed = -1), { once: true });
      },
      onkeydown: (/** @type {KeyboardEvent} */ event) => {
        const next = lines[index + ({ ArrowDown: 1, ArrowUp: -1 }[event.key] ?? NaN)];
        if (next) event.preventDefault();
        next?.button.focus();
      },
    });
    lines.push({ ...line, button });
    element.prepend(button);
    element.addEventListener("pointerup", () => pressed >= 0 && pressed !== index && comment(pressed, index));
    const here = comments.filter((it) => it.old_line === numbers[0] || it.new_line === numbers[1]);
    here.forEach(onPlaced);
    const cards = here.map((it) => commentCard(it, false));
    return cards.length ? h("div", element, cards) : element;
  };
}

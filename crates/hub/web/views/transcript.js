// The stored messages of a conversation. Each is drawn once, and a result finds its place under its call.

/** @import {Conversation, Entry, ToolCall} from "../types.js" */
import { open as fetched } from "../api.js";
import { fill, h } from "../dom.js";
import { folded, printed } from "../parts/basics.js";
import { diffLines } from "../parts/diff.js";
import { icon } from "../parts/icons.js";
import { markdown } from "../parts/markdown.js";
import { notify } from "../parts/notices.js";
import { reason, visible } from "../words.js";
import { withoutImagePaths } from "./pasted-image.js";

const SHELL_REPORT = /^The person ran a shell command\. (.*)\n(`{3,})\n\$ (.*)\n?([^]*?)\n?\2(\n.*)?$/;
/** How a result that was cut names the file which has all of it. */
const LOG = /^\[\d+ bytes left out\. The .* in .*\/([\d-]+\.log)\]$/m;

export class Transcript {
  element = h("div.transcript", { role: "log" });
  newest = 0;
  /** The calls that have no result yet. @type {Map<string, HTMLDetailsElement>} */
  open = new Map();
  /** @type {(() => Promise<void>) | undefined} */
  showEarlier;

  /** No result will come for these any more. */
  cutShort() {
    for (const card of this.open.values()) {
      card.dataset.state = "bad";
      card.querySelector(".icon")?.replaceWith(icon("bad"));
    }
  }

  /**
   * Scrolls to where the person began `turn`, and loads earlier messages until that is there.
   * @param {string} turn
   */
  async reveal(turn) {
    const find = () =>
      [...this.element.querySelectorAll(".said")].find((said) => said.getAttribute("data-turn") === turn);
    while (!find() && this.showEarlier) await this.showEarlier();
    find()?.classList.add("sought");
    find()?.scrollIntoView();
  }

  clear() {
    this.newest = 0;
    fill(this.element);
  }

  /**
   * @param {Conversation} conversation
   * @param {(before: number) => Promise<Conversation>} loadEarlier
   */
  append(conversation, loadEarlier) {
    this.element.append(...this.draw(conversation, loadEarlier, this.open));
    this.newest = conversation.entries.at(-1)?.id ?? this.newest;
  }

  /**
   * @param {Conversation} conversation
   * @param {(before: number) => Promise<Conversation>} loadEarlier
   * @param {Map<string, HTMLDetailsElement>} open
   * @returns {HTMLElement[]}
   */
  draw({ entries, hasEarlier }, loadEarlier, open) {
    const showEarlier = async () => {
      this.showEarlier = undefined;
      try {
        more.replaceWith(...this.draw(await loadEarlier(entries[0].id), loadEarlier, new Map()));
      } catch (error) {
        notify(false, reason(error));
      }
    };
    const more = h("button.more", { onclick: showEarlier }, "Show earlier messages");
    if (hasEarlier) this.showEarlier = showEarlier;
    return [...(hasEarlier ? [more] : []), ...entries.flatMap((entry) => elements(entry, open))];
  }
}

/**
 * @param {Entry} entry
 * @param {Map<string, HTMLDetailsElement>} open
 * @returns {HTMLElement[]}
 */
function elements(entry, open) {
  if (entry.role === "person") return [h("div.said", { "data-turn": entry.turn }, withoutImagePaths(entry.text))];
  if (entry.role === "note") return [note(entry.text)];
  if (entry.role === "model") {
    const calls = entry.calls.map((call) => {
      const card = callCard(call);
      open.set(call.id, card);
      return card;
    });
    return [
      ...(entry.reasoning ? [folded("Reasoning", entry.reasoning)] : []),
      ...(entry.text ? [markdown(entry.markdown)] : []),
      ...calls,
    ];
  }
  const card = open.get(entry.call);
  if (!card) return [folded("Result", entry.text)];
  open.delete(entry.call);
  card.dataset.state = entry.failed ? "bad" : "good";
  card.querySelector(".icon")?.replaceWith(icon(card.dataset.state));
  // An edit that was refused changed nothing, so its lines would mislead.
  if (entry.failed) card.querySelector(".excerpt")?.remove();
  if (!card.querySelector(".excerpt")) card.append(...output(entry.text));
  card.open ||= entry.failed || card.dataset.cmd === "ask_user";
  return [];
}

/** @param {ToolCall} call */
function callCard({ cmd, subject, args }) {
  const marked = (/** @type {string} */ mark, /** @type {unknown} */ text) =>
    typeof text === "string" && text ? text.replace(/\n$/, "").replace(/^/gm, mark) + "\n" : "";
  const edits = cmd === "edit_file" ? [args, ...(Array.isArray(args.edits) ? args.edits : [])] : [];
  const edit = edits.map((one) => marked("-", one?.old) + marked("+", one?.new)).join("");
  const patch = cmd === "apply_patch" ? marked("", args.patch).replace(/^\*\*\* (Begin|End) Patch\n/gm, "") : "";
  const change = cmd === "write_to_file" ? marked("+", args.content) : edit + patch;
  return h(
    "details.call",
    { open: Boolean(change), "data-cmd": cmd },
    h("summary", icon("trace"), h("strong", cmd), h("code.clipped", visible(subject))),
    typeof args.command === "string" && h("pre.command", visible(args.command)),
    change && h("div.excerpt", { tabindex: 0 }, diffLines(change, subject)),
  );
}

/** @param {string} text */
function note(text) {
  const report = SHELL_REPORT.exec(text);
  if (!report) return folded("Told the agent", text);
  const [, ending, , command, printed, cut = ""] = report.map((part) => part?.replaceAll("&lt;", "<"));
  return shellCard(command, printed + cut, ending);
}

/**
 * @param {string} command
 * @param {string} text
 * @param {string | null} ending Null while it runs.
 */
export function shellCard(command, text, ending) {
  const state = ending === null ? "" : / 0\.$/.test(ending) ? "good" : "bad";
  return h(
    "div.call.shell",
    { "data-state": state },
    h(
      "div.summary",
      icon(state || "trace"),
      h("strong", "!"),
      h("code", visible(command)),
      h("span.muted", ending ?? "Running…"),
    ),
    text.trim() && output(text.trimEnd()),
  );
}

/**
 * What a command printed, with a way to the part that was left out.
 * @param {string} text
 */
function output(text) {
  const name = LOG.exec(text)?.[1];
  const showAll = async (/** @type {{currentTarget: HTMLElement}} */ { currentTarget: button }) => {
    try {
      button.previousElementSibling?.replaceWith(printed(await (await fetched("/api/output", { name })).text()));
      button.remove();
    } catch (error) {
      notify(false, reason(error));
    }
  };
  return [printed(text), ...(name ? [h("button.more", { onclick: showAll }, "Show all of it")] : [])];
}

// The chat's input. A draft is kept until the hub has it, and comes back when sending fails.

import { fill, h } from "../dom.js";
import { keepDraft, readDraft } from "../drafts.js";
import { icon } from "../parts/icons.js";
import { notify } from "../parts/notices.js";
import { page } from "../state.js";
import { reason } from "../words.js";
import { MENTIONS, mentionOf, thumbnails } from "./pasted-image.js";

const MAX_HINTS = 6;
const PLACEHOLDERS = {
  idle: "Ask the agent, or start with ! or /",
  busy: "Steer the agent: it reads this at its next step",
};

export class Composer {
  /** Messages on their way to the hub. @type {string[]} */
  sending = [];
  /** This tab's share of the stored draft. */
  kept = "";
  /** The mentions of the draft's images, which the field does not show. @type {Set<string>} */
  attached = new Set();
  hints = h("div.hints");
  images = h("div.images");

  /**
   * @param {string} conversation Empty for a new one.
   * @param {{send: (text: string) => Promise<boolean>, stop: () => void}} actions
   */
  constructor(conversation, { send, stop }) {
    this.draftName = `chat ${conversation}`;
    this.send = send;
    /** @type {HTMLTextAreaElement} */
    this.input = h("textarea", {
      rows: 1,
      "aria-label": "Message",
      placeholder: PLACEHOLDERS.idle,
      oninput: () => this.set(this.input.value),
      onkeydown: (event) => this.press(event),
      onpaste: (event) => this.attach(event, event.clipboardData),
      ondrop: (event) => this.attach(event, event.dataTransfer),
    });
    this.stopper = h("button", { type: "button", hidden: true, onclick: stop }, icon("stop"), "Stop");
    const box = h("div.box", this.input, this.stopper, h("button.primary", { "aria-label": "Send" }, icon("send")));
    this.element = h(
      "form.composer",
      { onsubmit: (event) => (event.preventDefault(), this.submit()) },
      this.hints,
      this.images,
      box,
    );
    this.kept = readDraft(this.draftName);
    this.show(this.kept);
  }

  /** On a touch screen the keyboard would cover the conversation. */
  focus() {
    if (!matchMedia("(pointer: coarse)").matches) this.input.focus();
  }

  /**
   * @param {boolean} isAgentBusy
   * @param {boolean} isShellRunning
   */
  showWork(isAgentBusy, isShellRunning) {
    this.input.placeholder = isAgentBusy ? PLACEHOLDERS.busy : PLACEHOLDERS.idle;
    this.stopper.hidden = !isAgentBusy && !isShellRunning;
  }

  /** @param {string} conversation */
  keepDraftAs(conversation) {
    this.keep("");
    this.draftName = `chat ${conversation}`;
    this.keep();
  }

  /** @param {string} words */
  withImages(words) {
    return [words, ...this.attached].filter(Boolean).join(" ");
  }

  unsent() {
    // This command's line may hold a key.
    const typed = /^\/model[_-]setup/.test(this.input.value) ? "" : this.withImages(this.input.value);
    return [...this.sending, typed].filter(Boolean).join("\n\n");
  }

  /** Another tab may have a draft for the same conversation, which stays. */
  keep(own = this.unsent()) {
    const [stored, gap] = [readDraft(this.draftName), "\n\n"];
    const others = `${gap}${stored}${gap}`.replace(`${gap}${this.kept}${gap}`, gap).trim();
    keepDraft(this.draftName, [others, own].filter(Boolean).join(gap));
    this.kept = own;
  }

  /** @param {string} words */
  restore(words) {
    this.set([words, this.input.value].filter(Boolean).join("\n\n"));
  }

  /** @param {string} text */
  set(text) {
    this.show(text);
    this.keep();
    const begun = /^\/([\w-]*)$/.exec(text)?.[1];
    const fitting = begun === undefined ? [] : page.overview.slashes.filter(([id]) => id.startsWith(begun));
    const hint = (/** @type {string[]} */ [id, title]) =>
      h(
        "button.plain",
        { type: "button", onclick: () => (this.set(`/${id} `), this.input.focus()) },
        h("code", `/${id}`),
        h("span.clipped", title),
      );
    fill(this.hints, fitting.slice(0, MAX_HINTS).map(hint));
  }

  /**
   * Puts the words into the field, and the images that they mention above it.
   * @param {string} text
   */
  show(text) {
    const mentions = text.match(MENTIONS) ?? [];
    for (const mention of mentions) this.attached.add(mention);
    const words = mentions.length ? text.replace(MENTIONS, "").trim() : text;
    if (this.input.value !== words) this.input.value = words;
    const figure = (/** @type {string} */ mention) => {
      const onclick = () => {
        this.attached.delete(mention);
        this.set(this.input.value);
        this.focus();
      };
      return h(
        "figure",
        thumbnails.get(mention) ?? h("span.unseen.muted", { role: "img", "aria-label": "Attached image" }, "Image"),
        h("button", { type: "button", "aria-label": "Remove the image", onclick }, icon("close")),
      );
    };
    fill(this.images, [...this.attached].map(figure));
  }

  /**
   * @param {Event} event
   * @param {DataTransfer | null} given
   */
  async attach(event, given) {
    // An office program offers a picture of its text too.
    const files = given && !given.types.includes("text/rtf") ? [...given.files] : [];
    const images = files.filter(({ type }) => type.startsWith("image/"));
    if (images.length) event.preventDefault();
    for (const image of images) {
      try {
        this.attached.add(await mentionOf(image));
        this.set(this.input.value);
      } catch (error) {
        notify(false, `The image was not attached. ${reason(error)}`);
      }
    }
  }

  /** @param {KeyboardEvent} event */
  press(event) {
    const hint = this.hints.querySelector("button");
    if (event.key === "Tab" && !event.shiftKey && hint) hint.click();
    else if (event.key === "Enter" && !event.shiftKey && !event.isComposing) this.submit();
    else return;
    event.preventDefault();
  }

  async submit() {
    const typed = this.input.value.trim();
    // Images wait for words that an agent will read.
    const takesImages = !/^!|^\/\S*$/.test(typed);
    const text = takesImages ? this.withImages(typed) : typed;
    if (!text) return;
    if (takesImages) this.attached.clear();
    // A command's answer comes only at its end, and it must not come back as a draft while it runs.
    if (!/^[!/]/.test(text)) this.sending.push(text);
    this.set("");
    const isSent = await this.send(text);
    this.sending = this.sending.filter((other) => other !== text);
    if (isSent) this.keep();
    else this.restore(text);
  }
}

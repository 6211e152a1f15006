// A conversation, whichever process drives it, beside the list of all of them.

/** @import {Approval, Conversation, Executed, Visit} from "../types.js" */
import { address } from "../address.js";
import { get, post } from "../api.js";
import { changeDetector, fill, h, update } from "../dom.js";
import { keepCurrent } from "../live.js";
import { commandButton, submit, wishes } from "../palette/run.js";
import { openPalette } from "../palette/search.js";
import { advised } from "../parts/advice.js";
import { approvalCards } from "../parts/approval.js";
import { badge, empty, failure, folded, intentChip, show, when } from "../parts/basics.js";
import { icon } from "../parts/icons.js";
import { markdown } from "../parts/markdown.js";
import { notify } from "../parts/notices.js";
import { page } from "../state.js";
import { dollars, reason } from "../words.js";
import { Composer } from "./composer.js";
import { withoutImagePaths } from "./pasted-image.js";
import { shellInput } from "./shell-input.js";
import { Transcript, shellCard } from "./transcript.js";

const STREAM_REST_MS = 40;
/** While something runs, the view also looks by itself: a process that is killed sends no event. */
const BUSY_POLL_MS = 700;
const NEAR_THE_END = 80;

/** @param {Visit} visit */
export function chat(visit) {
  const random = () =>
    [...crypto.getRandomValues(new Uint8Array(6))].map((byte) => byte.toString(16).padStart(2, "0")).join("");
  page.conversation = visit.name || random();
  new Chat(page.conversation, visit);
}

class Chat {
  transcript = new Transcript();
  heading = h("header.chat-heading", h("h1.clipped", "Chat"));
  passing = h("div.passing");
  /** The command's field lies between this and `passing`, so that redrawing them leaves it alone. */
  pending = h("div.passing");
  asking = h("div.asking");
  hasNewHeading = changeDetector();
  hasNewPassing = changeDetector();
  /** @type {Conversation | null} */
  last = null;

  /**
   * @param {string} id
   * @param {Visit} visit
   */
  constructor(id, { root, name, query, left }) {
    this.id = id;
    this.isNamed = Boolean(name);
    this.soughtTurn = query.get("turn");
    this.left = left;
    const actions = { send: (/** @type {string} */ text) => this.send(text), stop: () => this.stop() };
    this.composer = new Composer(name, actions);
    this.shellInput = shellInput((keys) =>
      this.typeIntoShell(keys).catch((error) => (tell(error), Promise.reject(error))),
    );
    this.scroller = h(
      "div.scroller",
      { tabindex: 0, role: "region", "aria-label": "Messages" },
      h("div.thread", this.transcript.element, this.passing, this.shellInput, this.pending, this.asking),
    );
    root.classList.add("chat");
    fill(root, conversations(id, left), h("div.talk", this.heading, this.scroller, this.composer.element));
    this.composer.focus();

    const isOwn = (/** @type {any} */ { session }) => session === id;
    const trigger = { events: ["session"], when: isOwn, restMs: STREAM_REST_MS };
    this.refresh = keepCurrent(left, trigger, () => this.load().catch((error) => this.fail(error)));
    const poll = setInterval(() => (this.isAgentBusy() || this.isShellRunning()) && this.refresh(), BUSY_POLL_MS);
    left.addEventListener("abort", () => clearInterval(poll));
    const hasChanged = changeDetector();
    keepCurrent(left, { events: ["approvals"], restMs: STREAM_REST_MS }, async () => {
      /** @type {Approval[]} */
      const waiting = (await get("/api/approvals", { session: id })).waiting;
      if (hasChanged(waiting)) this.keepingTheEnd(() => update(this.asking, approvalCards(waiting)));
    });
    wishes.addEventListener("interrupt", () => this.stop(), { signal: left });
    const onShell = (/** @type {Event} */ event) =>
      this.runShell(/** @type {CustomEvent} */ (event).detail).catch(tell);
    wishes.addEventListener("shell", onShell, { signal: left });
    const onRewound = (/** @type {Event} */ event) => {
      const { session, prompt } = /** @type {CustomEvent} */ (event).detail;
      if (session === id && prompt) this.composer.restore(prompt);
    };
    wishes.addEventListener("rewound", onRewound, { signal: left });
  }

  isAgentBusy() {
    return Boolean(this.last?.isWorking || this.last?.live);
  }

  isShellRunning() {
    return this.last?.shell?.ending === null;
  }

  async load() {
    /** @type {Conversation} */
    let now = await get("/api/session", { id: this.id, after: this.transcript.newest });
    if (this.last && (now.rewound !== this.last.rewound || now.hasEarlier)) {
      now = await get("/api/session", { id: this.id });
      this.transcript.clear();
    }
    if (this.left.aborted) return;
    const isFirst = !this.last;
    [this.last, page.intent] = [now, now.intent ?? undefined];
    this.keepingTheEnd(() => {
      this.transcript.append(now, (before) => get("/api/session", { id: this.id, before }));
      if (!this.isAgentBusy() && !now.isElsewhere) this.transcript.cutShort();
      this.drawPassing(now);
      this.drawShellInput();
    });
    this.drawHeading(now);
    this.composer.showWork(this.isAgentBusy(), this.isShellRunning());
    if (now.title || now.isWorking || now.shell || now.unread.length) this.takeAddress();
    if (isFirst && this.soughtTurn) await this.transcript.reveal(this.soughtTurn);
  }

  /** @param {unknown} error */
  fail(error) {
    if (!this.last && this.hasNewPassing(reason(error))) fill(this.passing, failure(reason(error)));
  }

  takeAddress() {
    if (location.pathname.split("/")[2]) return;
    history.replaceState(null, "", address("chat", this.id));
    this.composer.keepDraftAs(this.id);
  }

  /** @param {Conversation} now */
  drawHeading({ title, intent, model, contextPercent, cost, isElsewhere }) {
    if (!this.hasNewHeading([title, intent, model, contextPercent, cost, isElsewhere])) return;
    document.title = `${title ?? "Chat"} · bailiwick`;
    const facts = [model, contextPercent !== null && `${contextPercent}% of context`, cost !== null && dollars(cost)];
    fill(
      this.heading,
      h("h1.clipped", title ?? "New conversation"),
      h(
        "div.facts.muted",
        intent && intentChip(intent),
        isElsewhere && badge("working", "following another process"),
        facts.map((fact) => fact && h("span", fact)),
        intent && h("a.button", { href: address("review", intent) }, icon("review"), "Review"),
        Boolean(title) && [commandButton("Fork", "fork"), commandButton("Export", "export")],
      ),
    );
  }

  /** @param {Conversation} now */
  drawPassing({ live, shell, unread, notices, problem, needsModel, isWorking, isKnown, retrying }) {
    const isBlank = !this.transcript.newest && !live && !shell && !unread.length && !problem && !isWorking;
    if (!this.hasNewPassing([live, shell, unread, notices, problem, isWorking, isBlank, retrying])) return;
    const printed = this.passing.querySelector(".shell pre");
    const isFollowed = !printed || isAtItsEnd(printed);
    const takeBack = h("button.plain", { onclick: () => this.takeBack().catch(tell) }, "Take back");
    const setUp = h("button", { onclick: () => openPalette("connector") }, "Set up a model");
    update(
      this.passing,
      isBlank &&
        this.isNamed &&
        !isKnown &&
        h("p.problem", "There is no conversation at this address. A message begins a new one."),
      isBlank &&
        empty(
          "chat",
          "What should change?",
          "The agent proposes a scope, and you approve that once. Start with ! to run a command of your own, or with / for one of bailiwick's.",
        ),
      live?.reasoning && folded("Reasoning", live.reasoning),
      live?.text && markdown(live.markdown),
      live?.output && h("pre.printed", live.output.split("\n").slice(-14).join("\n")),
      shell && shellCard(shell.command, shell.output, shell.ending),
    );
    update(
      this.pending,
      notices.map((notice) => h("div.aside.muted", advised(notice, { isNotice: true }))),
      unread.map((words) => h("div.said.unread", withoutImagePaths(words))),
      unread.length > 0 && h("div.unread-note.muted", "Not read yet", takeBack),
      (live || isWorking) && h("p.loading", retrying ? `Asking the model again: ${retrying}` : "Working…"),
      problem &&
        !isWorking &&
        h("div.problem", { role: "alert" }, advised(problem, { otherwise: needsModel && setUp })),
    );
    if (isFollowed) this.passing.querySelector(".shell pre")?.scrollTo(0, Number.MAX_SAFE_INTEGER);
  }

  drawShellInput() {
    const isOver = !this.isShellRunning();
    if (isOver && this.shellInput.contains(document.activeElement)) this.composer.focus();
    const field = this.shellInput.querySelector("input");
    if (isOver && field?.value && field.type !== "password") this.composer.restore(field.value);
    if (isOver) this.shellInput.reset();
    this.shellInput.hidden = isOver;
    this.shellInput.firstElementChild?.setAttribute("type", this.last?.shell?.masked ? "password" : "text");
  }

  /** @param {string} keys */
  typeIntoShell(keys) {
    return post("/api/session/keys", { session: this.id, keys });
  }

  /** @param {() => void} change */
  keepingTheEnd(change) {
    const { scroller } = this;
    const wasAtTheEnd = isAtItsEnd(scroller);
    change();
    if (wasAtTheEnd) scroller.scrollTop = scroller.scrollHeight;
  }

  /**
   * @param {string} text
   * @returns {Promise<boolean>} False if the draft should come back.
   */
  async send(text) {
    this.scroller.scrollTop = this.scroller.scrollHeight;
    try {
      if (/^\/[\w:-]+(\s|$)/.test(text)) return await submit({ input: text });
      else if (!text.startsWith("!")) return await submit({ payload: { command: "ask", args: { text } } });
      else await this.runShell(text);
      return true;
    } catch (error) {
      tell(error);
      return false;
    }
  }

  /** @param {string} input */
  async runShell(input) {
    /** @type {Executed} */
    const { result } = await post("/api/command/execute", { input, session: this.id });
    if (result?.error && !result.data?.ending) throw new Error(result.error);
  }

  async stop() {
    try {
      if (this.isShellRunning()) return await this.typeIntoShell("\x03");
      if (!this.isAgentBusy()) return;
      await this.takeBack();
      await submit({ payload: { command: "interrupt", args: {} } });
    } catch (error) {
      tell(error);
    }
  }

  async takeBack() {
    this.composer.restore((await post("/api/session/take-back", { session: this.id })).words.join("\n\n"));
  }
}

/** @param {Element} scroller */
function isAtItsEnd({ scrollHeight, scrollTop, clientHeight }) {
  return scrollHeight - scrollTop - clientHeight < NEAR_THE_END;
}

/** @param {unknown} error */
function tell(error) {
  notify(false, reason(error));
}

/**
 * @param {string} current
 * @param {AbortSignal} left
 */
function conversations(current, left) {
  const root = h("div.items");
  /** @typedef {{id: string, title: string, updatedAt: string}} Listed */
  /** @param {Listed} session */
  const link = ({ id, title, updatedAt }) =>
    h(
      "a",
      { href: address("chat", id), "data-key": id, "aria-current": id === current && "true" },
      h("span", title),
      when(updatedAt),
    );
  const draw = (/** @type {Listed[]} */ sessions) =>
    sessions.length ? sessions.map(link) : h("p.muted", "None yet. Those of the terminal appear here too.");
  show({ root, left }, ["session"], async () => (await get("/api/sessions")).sessions, draw);
  const begin = h("a.button", { href: address("chat") }, icon("plus"), "New conversation");
  const earlier = h("button.narrow-only", { onclick: () => openPalette("session") }, "Earlier ones");
  return h("nav.list", { "aria-label": "Conversations" }, begin, earlier, root);
}

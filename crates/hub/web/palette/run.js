// Running a command, from a row, a key or a button: its form, its permission prompt and its outcome.

/** @import {Approval, Executed, Form, Request, Result, Step, Typed} from "../types.js" */
import { address, go } from "../address.js";
import { get, post } from "../api.js";
import { h } from "../dom.js";
import { shortcutSheet } from "../keys.js";
import { RESET, announce, keepCurrent } from "../live.js";
import { approvalCard } from "../parts/approval.js";
import { printed } from "../parts/basics.js";
import { diffLines } from "../parts/diff.js";
import { icon } from "../parts/icons.js";
import { notify, showProgress } from "../parts/notices.js";
import { commandOf, page } from "../state.js";
import { applyTheme } from "../theme.js";
import { reason } from "../words.js";
import { close, dialog, enter, titleBar } from "./dialog.js";
import { forgetDraft, showForm } from "./form.js";

/** Asks the page for something that lies outside this module: the palette's search, or the chat's agent to stop. */
export const wishes = new EventTarget();
/** The requests that have no answer yet. @type {Set<string>} */
const underWay = new Set();
/** Another workspace's approvals send no event. */
const APPROVAL_POLL_MS = 2000;
/** Their outcome shows in the view that they were made in, so a notice is enough. */
const SHOWN_IN_PLACE = new Map(
  Object.entries({
    review: ["comment", "drop"],
    intents: ["intent_edit"],
    fleet: ["intent_edit"],
    memory: ["remember", "memory_edit", "forget"],
  }),
);

/**
 * @param {string} command
 * @param {Record<string, any>} [args]
 * @param {string[]} [asks] Fields to fill in first.
 */
export async function run(command, args = {}, asks = []) {
  return follow(command, null) || submit({ payload: { command, args, asks } });
}

/**
 * A button that runs a command, if the catalog has it.
 * @param {string} label
 * @param {string} command
 * @param {{args?: Record<string, any>, asks?: string[], picture?: string, style?: string, name?: string}} [options]
 */
export function commandButton(label, command, { args, asks, picture, style, name } = {}) {
  const onclick = async (
    /** @type {{detail: number, currentTarget: HTMLElement}} */ { detail, currentTarget: button },
  ) => {
    if (detail > 1 || button.ariaBusy) return;
    button.ariaBusy = "true";
    await run(command, args, asks);
    button.ariaBusy = null;
  };
  return (
    commandOf(command) &&
    h("button", { type: "button", class: style, "aria-label": name, onclick }, picture && icon(picture), label)
  );
}

/**
 * @param {Request} request
 * @param {Form} [form] To return to, with what was typed, if the call fails.
 * @returns {Promise<boolean>} Whether it did not fail outright.
 */
export async function submit(request, form) {
  const body = { ...request, session: page.conversation, intent: page.intent };
  // The same words twice are two messages, but the same action twice is a slip.
  const key = request.payload?.command === "ask" ? "" : JSON.stringify(body);
  if (key && underWay.has(key)) return true;
  underWay.add(key);
  const answer = post("/api/command/execute", body).finally(() => underWay.delete(key));
  return awaitAnswer(answer, request, form);
}

/**
 * Its output streams into the conversation on screen.
 * @param {string} line
 * @param {boolean} isPrivate
 */
export function runInChat(line, isPrivate) {
  close();
  wishes.dispatchEvent(new CustomEvent("shell", { detail: `${isPrivate ? "!!" : "!"}${line}` }));
}

/** @param {Step[]} steps */
export function stepButtons(steps) {
  return steps.map(({ label, payload: { command, args, asks } }) => commandButton(label, command, { args, asks }));
}

/**
 * @param {Promise<Executed>} answer
 * @param {Request} request
 * @param {Form} [filled]
 * @returns {Promise<boolean>}
 */
async function awaitAnswer(answer, request, filled) {
  const waiting = h("p.body.loading", { tabindex: -1, role: "status" }, "Running…");
  const title = commandOf(request.payload?.command ?? "")?.title ?? "Command";
  const stage = dialog.open ? enter("running", waiting, titleBar("command", title), waiting) : null;
  showProgress(title, answer, waiting);
  /** @type {Executed & {error?: string}} */
  const { form, approval, result, advised, error } = await answer.catch((cause) => ({
    ok: false,
    error: reason(cause),
  }));
  announce(RESET);
  // Somebody who has moved on gets a notice rather than a dialog.
  const hasMovedOn = stage ? stage.aborted : dialog.open;
  const [problem, steps] = [
    error ?? (result?.error && (advised?.text ?? result.error)),
    stepButtons(advised?.steps ?? []),
  ];
  if (filled && (result?.success || form)) forgetDraft(filled);
  if (result?.success && result.cmd === "rewind")
    wishes.dispatchEvent(new CustomEvent("rewound", { detail: result.data }));
  if (approval) {
    if (hasMovedOn) pointTo(approval, request);
    else askPermission(approval, request, filled);
  } else if (form) {
    if (!hasMovedOn) fillIn(form, request);
  } else if (result?.data?.declined) {
    if (!hasMovedOn) showOutcome("declined", "Not done", problem ?? "", []);
    return false;
  } else if (problem !== undefined) {
    if (hasMovedOn) notify(false, problem, steps);
    else if (filled && result?.code !== "rejected")
      fillIn(filled, request, h("div.problem", { role: "alert" }, h("p", problem), h("div.actions", steps)));
    else showOutcome("failure", result?.code === "rejected" ? "Refused" : "That failed", problem, steps);
    return false;
  } else if (result && !(!hasMovedOn && follow(result.cmd, result))) {
    const output = (advised?.text ?? result.output)?.trim() || "Done.";
    const isShownInPlace = SHOWN_IN_PLACE.get(location.pathname.split("/")[1])?.includes(result.cmd);
    if (isShownInPlace && !hasMovedOn) close();
    if (hasMovedOn || isShownInPlace || (!stage && !output.includes("\n")))
      notify(true, output.split("\n")[0], !isShownInPlace && steps);
    else showOutcome("success", commandOf(result.cmd)?.title ?? "Done", output, steps, result.data?.session);
  }
  return true;
}

/**
 * A notice that goes when the approval is answered or has lapsed.
 * @param {Approval} approval
 * @param {Request} request
 */
function pointTo({ session, asked_at: askedAt, question }, { workspaceId }) {
  const link = h("a.button", { href: address("approvals", "", workspaceId ? { w: workspaceId } : {}) }, "Answer");
  const notice = notify(false, `Not done yet: “${question.title}” waits under Approvals.`, link);
  const over = new AbortController();
  keepCurrent(over.signal, { events: ["approvals"], everyMs: APPROVAL_POLL_MS }, async () => {
    /** @type {{waiting: Approval[]}} */
    const { waiting } = await get("/api/approvals", workspaceId ? { workspaceId } : {});
    // The list numbers approvals within a workspace, and a call's answer across all of them.
    if (!waiting.some((one) => one.session === session && one.asked_at === askedAt)) notice.remove();
    if (!notice.isConnected) over.abort();
  });
}

/**
 * @param {Form} form
 * @param {Request} request
 * @param {HTMLElement} [problem]
 */
function fillIn(form, { workspaceId }, problem) {
  const send = (/** @type {Typed} */ typed) => {
    const { command, args } = form.payload;
    const lists = form.fields.filter(({ name, shape }) => shape === "list" && name in typed);
    const shown = Object.fromEntries(lists.map(({ name, entries }) => [name, entries]));
    if (command !== "shell" || !page.conversation)
      return submit({ payload: form.payload, fields: typed, shown, workspaceId }, { ...form, typed });
    forgetDraft(form);
    runInChat(typed.command?.[0] ?? args.command, typed.private ? typed.private[0] === "yes" : args.private);
  };
  showForm(form, send, problem);
}

/**
 * The focus goes to no button, so that a second Enter approves nothing. Leaving the prompt is a no.
 * @param {Approval} approval
 * @param {Request} request
 * @param {Form} [filled]
 */
function askPermission(approval, request, filled) {
  let isAnswered = false;
  const send = (/** @type {object} */ decision) => {
    isAnswered = true;
    return post(`/api/approvals/${approval.id}`, { ...decision, workspaceId: request.workspaceId });
  };
  const card = approvalCard(approval, (decision) => awaitAnswer(send(decision), request, filled), true);
  const stage = enter("permission", card, titleBar("approvals", "Permission needed"), h("div.body", card));
  stage.addEventListener("abort", () => isAnswered || send({ approve: false }).catch(() => {}));
}

/**
 * @param {"success" | "declined" | "failure"} state
 * @param {string} title
 * @param {string} text
 * @param {ReturnType<typeof stepButtons>} steps
 * @param {string} [session] A conversation that the command began or concerns.
 */
function showOutcome(state, title, text, steps, session) {
  const done = h("button.primary", { onclick: close }, "Done");
  const another = h("button", { onclick: () => wishes.dispatchEvent(new Event("palette")) }, "Another command");
  const link =
    typeof session === "string" && h("a.button", { href: address("chat", session) }, "Open the conversation");
  const shown = /^@@ /m.test(text)
    ? h("div.excerpt", { tabindex: 0 }, diffLines(text))
    : text.includes("\n")
      ? printed(text)
      : h("p", text);
  const body = h("div.body", { role: state === "failure" ? "alert" : "status" }, shown, h("div.actions", steps));
  const foot = h("div.foot.actions", done, link, another);
  const picture = { success: "good", declined: "approvals", failure: "bad" }[state];
  enter(state, done, titleBar(picture, title), body, foot);
}

/**
 * Does the page's part of a command, and tells whether there was one.
 * @param {string} command
 * @param {Result | null} result Null before the call, when only what needs no call is done.
 */
function follow(command, result) {
  const directive = commandOf(command)?.directive;
  if (directive === "help") {
    const sheet = h("div.body", { tabindex: 0 }, shortcutSheet());
    enter("sheet", sheet, titleBar("command", "Keyboard shortcuts"), sheet);
    return true;
  }
  const picks = directive === "model" && result && !result.output;
  if (directive === "palette" || picks || (directive === "interrupt" && !result)) {
    if (directive === "interrupt") close();
    return wishes.dispatchEvent(new Event(directive));
  }
  if (directive === "theme" && result) {
    close();
    applyTheme(result.output ?? "");
    return true;
  }
  if (directive === "copy" && result) {
    close();
    const copied = navigator.clipboard?.writeText(result.output ?? "") ?? Promise.reject();
    copied.then(
      () => notify(true, "Copied the last answer."),
      () => notify(false, "The browser keeps this page from the clipboard. Select the answer to copy it."),
    );
    return true;
  }
  if (directive === "export" && result) {
    close();
    download(result.data.file, result.output ?? "");
    return true;
  }
  const view = directive === "page" ? command.slice("view_".length) : command === "fleet" && command;
  const to = view ? address(view) : result && destination(directive, result);
  if (!to) return false;
  close();
  if (directive === "model") notify(true, `From the next message on, the model is ${result?.output}.`);
  if (view || !page.conversation || to !== address("chat", page.conversation)) go(to);
  return true;
}

/**
 * @param {string | null | undefined} directive
 * @param {Result} result
 */
function destination(directive, { output, data }) {
  if (directive === "workspace") return address("chat", "", { w: data.workspaceId });
  if (directive === "review") return address("review", output);
  if (directive === "answer") return address("approvals");
  if (directive === "resume") return address("chat", output);
  if (directive === "new") return address("chat");
  const isChat = ["ask", "plan", "model", "compact", "interrupt"].includes(directive ?? "");
  return isChat ? address("chat", data?.session ?? page.conversation) : "";
}

/**
 * @param {string} name
 * @param {string} markdown
 */
function download(name, markdown) {
  const href = URL.createObjectURL(new Blob([markdown], { type: "text/markdown" }));
  h("a", { href, download: name }).click();
  URL.revokeObjectURL(href);
}

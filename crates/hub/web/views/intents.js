// The board of intents by status, and one intent in full.

/** @import {Intent, Visit} from "../types.js" */
import { address } from "../address.js";
import { get, look } from "../api.js";
import { h } from "../dom.js";
import { commandButton } from "../palette/run.js";
import { advised } from "../parts/advice.js";
import { badge, codes, coloured, empty, headed, intentChip, section, show } from "../parts/basics.js";
import { icon } from "../parts/icons.js";
import { timeline } from "../parts/timeline.js";
import { page } from "../state.js";
import { counted, sentence } from "../words.js";

const COLUMNS = ["pending", "active", "blocked", "done"];
const RECENT_CHANGES = 20;

/** @returns {Promise<Intent[]>} */
export async function allIntents() {
  return (await get("/api/intents")).intents;
}

/** @param {Visit} visit */
export function intents(visit) {
  if (visit.name) return intent(visit);
  const create = () => commandButton("New intent", "intent_new", { picture: "plus", style: "primary" });
  const below = headed(visit, "Intents", "Each is a goal, with the files that it may change.", create());
  show(below, ["intents", "changes", "result"], allIntents, (all) => {
    if (!all.length)
      return empty(
        "intents",
        "No intents yet",
        "An agent proposes one with its first edit. You can also write one ahead of the work.",
        create(),
      );
    const statuses = [...COLUMNS, ...(all.some(({ status }) => status === "cancelled") ? ["cancelled"] : [])];
    const columns = statuses.map((status) => {
      const within = all.filter((one) => one.status === status);
      const heading = h("h2", sentence(status), " ", h("span.muted", String(within.length)));
      return h("section.column", heading, within.length ? within.map(card) : h("p.muted", "None"));
    });
    return h("div.board", columns);
  });
}

/** @param {Intent} intent */
function card({ id, name, scope, checks, dependsOn, blockedReason, files, undone }) {
  const facts = [
    files > 0 && `${counted(files, "file")} changed`,
    !files && undone > 0 && "undone",
    checks.length > 0 && counted(checks.length, "check"),
    dependsOn.length > 0 && `after ${dependsOn.join(", ")}`,
  ];
  const content = [
    intentChip(id, false),
    h("strong", name),
    codes(scope.length > 4 ? [...scope.slice(0, 3), `${scope.length - 3} more`] : scope),
    blockedReason && h("div.bad", advised(blockedReason, { intent: id, isInLink: true })),
    h("small.muted", facts.filter(Boolean).join(" · ")),
  ];
  return coloured(id, h("a.card.intent", { href: address("intents", id) }, content));
}

/** @param {Visit} visit */
function intent(visit) {
  const id = (page.intent = visit.name);
  const below = headed(visit, id, "", h("a.button", { href: address("review", id) }, icon("review"), "Review"));
  const load = () => Promise.all([look("intent_show", { id }), look("log", { intent: id, limit: RECENT_CHANGES })]);
  show(below, ["intents", "changes", "session"], load, ([{ data }, { data: changes }]) => {
    const isOpen = ["pending", "active"].includes(data.status);
    const isOver = ["done", "cancelled"].includes(data.status);
    const listed = (/** @type {string} */ title, /** @type {string[]} */ entries, isCode = false) =>
      entries.length > 0 &&
      h("div", h("dt", title), h("dd", isCode ? codes(entries) : entries.map((entry) => h("p", entry))));
    const actions = [
      data.at_work
        ? h("a.button.primary", { href: address("chat", data.at_work) }, "Open its conversation")
        : isOpen && commandButton("Work on it", "ask", { args: { text: `Work on ${id}.` }, style: "primary" }),
      commandButton("Edit", "intent_edit", {
        args: { id },
        asks: ["name", "scope", "checks", "constraints", "status", "with"],
      }),
      isOpen && commandButton("Run checks and finish", "intent_done", { args: { id } }),
      !isOpen && commandButton("Reopen", "intent_edit", { args: { id, status: "pending" } }),
      !isOver && commandButton("Cancel it", "intent_edit", { args: { id, status: "cancelled" } }),
      h("a.button", { href: address("map", "", { intent: id }) }, "See it on the map"),
    ];
    return [
      h(
        "div.card.padded",
        h("div.facts", h("h2", data.name), badge(data.status)),
        data.description && data.description !== data.name && h("p", data.description),
        data.blocked_reason && h("div.problem", advised(data.blocked_reason, { intent: id })),
        h(
          "dl.terms",
          listed("Scope", data.scope.length ? data.scope : ["It owns nothing yet."], data.scope.length > 0),
          listed("Checks", data.checks, true),
          listed("Constraints", data.constraints),
          listed("Acceptance criteria", data.acceptance_criteria),
          listed("Depends on", data.depends_on, true),
        ),
        h("div.actions", actions),
      ),
      section("Latest changes", changes.length ? timeline(changes) : h("p.muted", "It has changed nothing yet.")),
    ];
  });
}

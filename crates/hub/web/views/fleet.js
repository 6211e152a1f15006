// The agents at work in the checkout, and the schedules.

/** @import {Advised, Visit} from "../types.js" */
import { address } from "../address.js";
import { get, look } from "../api.js";
import { h } from "../dom.js";
import { commandButton, stepButtons } from "../palette/run.js";
import { badge, empty, headed, intentChip, section, show, table } from "../parts/basics.js";
import { dollars, visible } from "../words.js";

/**
 * @typedef {{session: string, agent: string | null, intent: string | null, name: string, state: string, advised: Advised,
 *   file_count: number, cost: number | null, ports: number[], waiting: {id: number}[], live: boolean,
 *   fleet: number | null}} Agent
 * @typedef {{id: number, cron: string, zone: string, next: string, work: {task?: string, command?: string},
 *   runs: {outcome: string}[]}} Schedule
 */

/** An agent that is killed sends no event. */
const POLL_MS = 2000;

/** @param {Visit} visit */
export function fleet(visit) {
  const start = () =>
    commandButton("Start a fleet", "fleet_start", {
      asks: ["intents", "goal", "with", "jobs", "commit"],
      style: "primary",
    });
  const below = headed(
    visit,
    "Fleet",
    "Every agent at work in this checkout.",
    commandButton("Spawn an agent", "spawn_agent"),
    start(),
  );
  const load = async () => ({
    agents: /** @type {Agent[]} */ ((await get("/api/fleet")).agents),
    schedules: /** @type {Schedule[]} */ ((await look("schedule_list")).data),
  });
  show(
    below,
    ["session", "approvals", "intents", "schedules"],
    load,
    ({ agents, schedules }) => [
      agents.length
        ? board(agents)
        : empty(
            "fleet",
            "No agent is at work",
            "A fleet works through the open intents in parallel, each agent inside its own scope.",
            start(),
          ),
      agents.some(({ fleet, live }) => fleet && live) &&
        h("div.actions", commandButton("Stop the fleet", "fleet_stop")),
      section(
        "Schedules",
        schedules.length
          ? table(["When", "What", "Next", "Last run", "Actions"], schedules.map(scheduleRow))
          : h("p.muted", "None. Schedules run while the hub is up."),
        h(
          "div.actions",
          commandButton("New schedule", "schedule_add", {
            asks: ["cron", "task", "scope", "intent", "zone"],
            picture: "plus",
          }),
        ),
      ),
    ],
    { everyMs: POLL_MS },
  );
}

/**
 * A column that no row has anything in leaves its room to the names and the steps.
 * @param {Agent[]} agents
 */
function board(agents) {
  const rows = agents.map(agentRow);
  const isUsed = (/** @type {unknown} */ _, column = 0) => rows.some((cells) => cells[column]);
  const headings = ["Agent", "Intent", "State", "Step", "Files", "Cost", "Ports", "Actions"].filter(isUsed);
  return table(
    headings,
    rows.map((cells) => cells.filter(isUsed)),
  );
}

/** @param {Agent} agent */
function agentRow({ session, agent, intent, name, state, advised, file_count: files, cost, ports, waiting, live }) {
  const actions = [
    waiting.length > 0 && h("a.button.primary", { href: address("approvals") }, "Answer"),
    live && commandButton("Steer", "agent_steer", { args: { session }, asks: ["text"], name: `Steer ${session}` }),
    live && state !== "idle" && commandButton("Stop", "agent_stop", { args: { session }, name: `Stop ${session}` }),
  ];
  return [
    h("div.two-lines", h("a", { href: address("chat", session) }, name || session), h("small.muted", agent)),
    intent && intentChip(intent),
    badge(state),
    h(
      "div.step.advised",
      visible(advised.text),
      advised.steps.length > 0 && h("div.actions", stepButtons(advised.steps)),
    ),
    String(files),
    cost !== null && dollars(cost),
    ports.join(", "),
    actions.some(Boolean) && h("div.actions", actions),
  ];
}

/** @param {Schedule} schedule */
function scheduleRow({ id, cron, zone, next, work, runs }) {
  return [
    h("div.two-lines", h("code", cron), h("small.muted", zone)),
    h("span.step", work.task ?? h("code", work.command)),
    next,
    runs.length ? badge(runs[0].outcome) : "–",
    commandButton("Remove", "schedule_remove", { args: { id }, name: `Remove schedule ${id}` }),
  ];
}

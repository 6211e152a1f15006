// An object that has no view of its own: a person, an agent, a skill, a server, a connector or a command.

/** @import {Advised, Row, Visit} from "../types.js" */
import { get } from "../api.js";
import { h } from "../dom.js";
import { commandButton, stepButtons } from "../palette/run.js";
import { badge, headed, printed, show } from "../parts/basics.js";
import { icon } from "../parts/icons.js";
import { commandOf } from "../state.js";
import { sentence, visible } from "../words.js";

/**
 * A link never runs anything by itself: what it would run is shown, with a button.
 * @param {Visit} visit
 */
export function object(visit) {
  const id = visit.query.get("id") ?? "";
  const below = headed(visit, id.startsWith("mcp:") ? "MCP server" : sentence(id.split(":")[0]) || "Object", "");
  /** @type {() => Promise<{row: Row, content: object | null, advised: Advised | null}>} */
  const load = () => get("/api/object", { id });
  show(
    below,
    ["result"],
    load,
    ({ row: { title, subtitle, objectType, requiresApproval, payload }, content, advised }) => {
      const given = JSON.parse(visit.query.get("args") ?? "{}");
      const actions = [
        ...stepButtons(advised?.steps ?? []),
        !content &&
          commandButton(commandOf(payload.command)?.title ?? "Run", payload.command, {
            args: { ...payload.args, ...given },
            asks: payload.asks,
            style: "primary",
          }),
        objectType === "agent" &&
          commandButton("Give it a task", "spawn_agent", { args: { agent: payload.args.name }, style: "primary" }),
        objectType === "skill" &&
          content &&
          commandButton("Use it in a conversation", "ask", {
            args: { text: `Use the skill ${title}: ` },
            asks: ["text"],
            style: "primary",
          }),
      ];
      return h(
        "div.card.padded",
        h("div.facts", icon(objectType), h("h2", visible(title)), requiresApproval && badge("asks first")),
        h("p.muted", subtitle),
        advised && printed(advised.text),
        !content && Object.keys(given).length > 0 && printed(inWords(given)),
        h("div.actions", actions),
      );
    },
  );
}

/** @param {Record<string, unknown>} args */
function inWords(args) {
  const shown = (/** @type {unknown} */ value) => (typeof value === "object" ? JSON.stringify(value) : String(value));
  return Object.entries(args)
    .map(([name, value]) => `${sentence(name)}: ${[value].flat().map(shown).join(", ")}`)
    .join("\n");
}

// Every recorded change, newest first, with filters in the address.

/** @import {Visit} from "../types.js" */
import { address } from "../address.js";
import { look } from "../api.js";
import { h } from "../dom.js";
import { coloured, empty, headed, show } from "../parts/basics.js";
import { timeline } from "../parts/timeline.js";
import { allIntents } from "./intents.js";

const AT_ONCE = 200;

/** @param {Visit} visit */
export function trace(visit) {
  const [intent, session] = [visit.query.get("intent"), visit.query.get("session")];
  let limit = AT_ONCE;
  const below = headed(visit, "Trace", "Every change, with the intent, session and command behind it.");
  const load = () => Promise.all([allIntents(), look("log", { intent, session, limit })]);
  /** @type {() => void} */
  const refresh = show(below, ["changes"], load, ([intents, { data: changes }]) => {
    const worked = intents.filter(({ files, undone }) => files + undone > 0);
    const filter = (/** @type {{id: string}} */ { id }) => {
      const href = address("trace", "", { intent: id });
      return coloured(id, h("a.button.dotted", { href, "aria-current": id === intent && "true" }, id));
    };
    const filters = [
      h("a.button", { href: address("trace"), "aria-current": !intent && !session && "true" }, "All"),
      ...worked.map(filter),
      session && h("a.button", { href: address("chat", session.replace(/\+person$/, "")) }, `Open session ${session}`),
    ];
    const more = h("button.more", { onclick: () => ((limit += AT_ONCE), refresh()) }, "Show earlier changes");
    return [
      worked.length > 0 && h("nav.actions", { "aria-label": "Filter" }, filters),
      changes.length
        ? h("div", timeline(changes))
        : empty("trace", "No changes are recorded", "Whatever an agent changes, by a tool or a command, appears here."),
      changes.length === limit && more,
    ];
  });
}

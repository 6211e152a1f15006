// The settings in force, the files that they come from, and the page's own appearance.

/** @import {Visit} from "../types.js" */
import { look } from "../api.js";
import { h } from "../dom.js";
import { commandButton } from "../palette/run.js";
import { openPalette } from "../palette/search.js";
import { headed, printed, section, show } from "../parts/basics.js";
import { page } from "../state.js";
import { THEMES, applyTheme, chosenTheme } from "../theme.js";
import { sentence } from "../words.js";

/** @type {Record<string, string>} */
const MEANINGS = {
  model: "PROVIDER/NAME. Without it, one is picked from your keys or a local server.",
  base_url: "The provider's address, ending in /v1.",
  effort: "How hard a reasoning model thinks.",
  max_cost: "US dollars, after which a conversation stops, with the agents that it spawned.",
  max_turns: "Model turns, after which a task stops.",
  approvals: "scope asks once for a scope; ask asks for every change and command.",
  handshake: "strict refuses even reads until an intent is selected.",
  records: "private keeps intents, lessons and the trace out of the repository.",
};

/** @param {Visit} visit */
export function settings(visit) {
  const extend = Object.entries({ connector: "Models and other agents", mcp: "MCP servers", skill: "Skills" });
  const buttons = extend.map(([type, label]) => h("button", { onclick: () => openPalette(type) }, label));
  const below = headed(visit, "Settings", "", buttons);
  const load = async () => (await look("settings")).data;
  show(below, ["result"], load, ({ values, user, repository, notices }) => {
    const rows = Object.entries(values).map(([key, value]) => setting(key, value));
    const warning = page.overview.notices.find((notice) => !notices.includes(notice));
    const guard = line("Guard", warning ?? "How scopes are held for programs.", h("code", page.overview.guard));
    const trust = notices.length > 0 && h("div.actions", commandButton("Trust these settings", "trust"));
    return [
      ...notices.map((/** @type {string} */ notice) => h("p.problem", notice)),
      section("Agents", h("ul.card.ruled", rows)),
      section("This page", h("ul.card.ruled", line("Appearance", "", themes()), guard)),
      section("Your settings", source(user)),
      section("This repository's settings", source(repository), trust),
    ];
  });
}

/**
 * @param {string} key
 * @param {unknown} value
 */
function setting(key, value) {
  const change = commandButton("Change", "setting_set", {
    args: { key, value: value === null ? undefined : String(value) },
    asks: ["value"],
    name: `Change ${key}`,
  });
  return line(
    key,
    MEANINGS[key] ?? "",
    h("div.facts", value === null ? h("span.muted", "default") : h("code", String(value)), change),
  );
}

/**
 * @param {string} title
 * @param {string} meaning
 * @param {HTMLElement} control
 */
function line(title, meaning, control) {
  return h("li.spread", h("div.two-lines", h("strong", title), h("small.muted", meaning)), control);
}

function themes() {
  const choice = (/** @type {string} */ theme) =>
    h(
      "label",
      h("input", { type: "radio", name: "theme", checked: theme === chosenTheme(), onchange: () => applyTheme(theme) }),
      sentence(theme),
    );
  return h("div.facts", { role: "radiogroup", "aria-label": "Appearance" }, THEMES.map(choice));
}

/** @param {{path: string, text: string}} file */
function source({ path, text }) {
  return [h("p.muted.path", path), text.trim() ? printed(text) : h("p.muted", "The file is absent or empty.")];
}

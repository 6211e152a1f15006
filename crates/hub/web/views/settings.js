// The settings in force, the files that they come from, and the page's own appearance.

/** @import {Visit} from "../types.js" */
import { look } from "../api.js";
import { h, keyed } from "../dom.js";
import { advised } from "../parts/advice.js";
import { commandButton } from "../palette/run.js";
import { openPalette } from "../palette/search.js";
import { codes, headed, printed, section, show } from "../parts/basics.js";
import { page } from "../state.js";
import { THEMES, applyTheme, chosenTheme } from "../theme.js";
import { sentence } from "../words.js";

/** @param {Visit} visit */
export function settings(visit) {
  const extend = Object.entries({ connector: "Models and other agents", mcp: "MCP servers", skill: "Skills" });
  const buttons = extend.map(([type, label]) => h("button", { onclick: () => openPalette(type) }, label));
  const below = headed(visit, "Settings", "", buttons);
  const load = async () => ({ ...(await look("settings")).data, theme: chosenTheme() });
  show(
    below,
    ["result"],
    load,
    ({ named, user, repository, notices }) => {
      const rows = named.map(setting);
      const warning = page.overview.notices.find((notice) => !notices.includes(notice));
      const guard = line("Guard", warning ?? "How scopes are held for programs.", h("code", page.overview.guard));
      const trust = notices.length > 0 && h("div.actions", commandButton("Trust these settings", "trust"));
      return [
        ...notices.map((/** @type {string} */ notice) => h("div.problem", advised(notice, { isNotice: true }))),
        section("Agents", h("ul.card.ruled", rows)),
        section(
          "This page",
          h(
            "ul.card.ruled",
            keyed("themes", chosenTheme(), () => line("Appearance", "", themes())),
            guard,
          ),
        ),
        section("Your settings", source(user)),
        section("This repository's settings", source(repository), trust),
      ];
    },
    { everyMs: 3000 },
  );
}

/** @param {{key: string, title: string, about: string, value: unknown}} setting */
function setting({ key, title, about, value }) {
  const change = commandButton("Change", "setting_set", { args: { key }, asks: ["value"], name: `Change ${key}` });
  const shown = value === null ? h("span.muted", "default") : codes([value].flat().map(String));
  return line(title, `${about} (${key})`, h("div.facts", shown, change));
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

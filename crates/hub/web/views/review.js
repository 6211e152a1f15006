// One intent's changes alone, file by file, to be committed or undone.

/** @import {FilePatch} from "../parts/diff.js" */
/** @import {Intent, Visit} from "../types.js" */
import { address } from "../address.js";
import { look } from "../api.js";
import { h } from "../dom.js";
import { commandButton } from "../palette/run.js";
import { badge, coloured, empty, headed, intentChip, show } from "../parts/basics.js";
import { diffLines, tally } from "../parts/diff.js";
import { counted, visible } from "../words.js";
import { allIntents } from "./intents.js";

/** Further files are drawn when they are opened. */
const OPEN_AT_FIRST = 30;

/** @param {Visit} visit */
export function review(visit) {
  const below = headed(visit, "Review", "One intent's changes alone, without anybody else's lines.");
  let chosen = visit.name;
  const load = async () => {
    const worked = (await allIntents()).filter(({ id, files, undone }) => files + undone > 0 || id === chosen);
    chosen ||= (worked.findLast(({ files }) => files > 0) ?? worked.at(-1))?.id ?? "";
    return { worked, patches: chosen ? (await look("review", { intent: chosen })).data.files : [] };
  };
  show(below, ["changes", "intents"], load, ({ worked, patches }) => {
    if (!chosen)
      return empty(
        "review",
        "Nothing to review",
        "When an agent has changed something, it appears here under its intent.",
        h("a.button", { href: address("chat") }, "Start a conversation"),
      );
    const link = (/** @type {Intent} */ { id, name, files }) =>
      h(
        "a",
        { href: address("review", id), "aria-current": id === chosen && "true" },
        h("span", name),
        h("span.facts.muted", intentChip(id, false), files ? counted(files, "file") : "no changes"),
      );
    const list = h("nav.items", { "aria-label": "Intents with changes" }, worked.map(link));
    return h(
      "div.review",
      list,
      h(
        "div.stack",
        changes(
          chosen,
          worked.find(({ id }) => id === chosen),
          patches,
        ),
      ),
    );
  });
}

/**
 * @param {string} id
 * @param {Intent | undefined} intent Missing if it has left the intent file.
 * @param {FilePatch[]} files
 */
function changes(id, intent, files) {
  const args = { intent: id };
  const sum = (/** @type {"added" | "removed"} */ side) => files.reduce((total, file) => total + file[side], 0);
  const doubted = files.filter((file) => file.unconfirmed).length;
  const actions = [
    Boolean(intent?.undone) && commandButton("Redo", "redo", { args }),
    files.length > 0 && commandButton("Undo", "undo", { args, picture: "undo" }),
    files.length > 0 &&
      commandButton("Commit", "commit", {
        args: { ...args, message: intent?.name },
        asks: doubted ? ["message", "unconfirmed"] : ["message"],
        picture: "commit",
        style: "primary",
      }),
  ];
  const facts = h(
    "div.facts",
    intentChip(id),
    h("h2", intent?.name ?? id),
    intent && badge(intent.status),
    files.length > 0 && tally(sum("added"), sum("removed")),
  );
  return [
    h("div.spread", facts, h("div.actions", actions)),
    doubted > 0 &&
      h(
        "p.muted",
        `Changes to ${counted(doubted, "file")} are unconfirmed: they were made while a command ran, perhaps by someone else. Undo and Commit leave them out unless you say otherwise.`,
      ),
    ...files.map((file, index) => fileCard(id, file, index < OPEN_AT_FIRST)),
    !files.length &&
      empty(
        "review",
        "No changes in effect",
        intent?.undone ? "They were undone. Redo brings them back." : "This intent has changed nothing on this branch.",
      ),
  ];
}

/**
 * @param {string} intent
 * @param {FilePatch} file
 * @param {boolean} isOpen
 */
function fileCard(intent, { path, note, body, added, removed, unconfirmed }, isOpen) {
  const summary = h(
    "summary",
    h("span.path", visible(path)),
    note && badge(note),
    unconfirmed && badge("unconfirmed"),
    tally(added, removed),
  );
  const card = h("details.card.file", { open: isOpen }, summary);
  const actions = [
    note !== "deleted" && h("a", { href: address("file", "", { path }) }, "Whole file, coloured by intent"),
    commandButton("Undo this file", "undo", {
      args: { intent, path },
      style: "plain",
      name: `Undo this file: ${path}`,
    }),
    unconfirmed &&
      commandButton("Undo its unconfirmed changes too", "undo", {
        args: { intent, path, unconfirmed: true },
        style: "plain",
        name: `Undo its unconfirmed changes too: ${path}`,
      }),
  ];
  const draw = () => card.childElementCount === 1 && card.append(body && diffLines(body), h("div.spread", actions));
  card.addEventListener("toggle", draw);
  if (isOpen) draw();
  return coloured(intent, card);
}

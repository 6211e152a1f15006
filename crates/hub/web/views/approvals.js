// The questions that wait, from any process, and the audit record.

/** @import {Approval, Visit} from "../types.js" */
import { get } from "../api.js";
import { h } from "../dom.js";
import { commandButton } from "../palette/run.js";
import { approvalCards } from "../parts/approval.js";
import { badge, codes, empty, folded, headed, intentChip, section, show, table, when } from "../parts/basics.js";
import { visible } from "../words.js";

const HISTORY = 200;
/** @type {Record<string, string>} */
const VERDICTS = { once: "yes", intent: "yes, for the intent", always: "always", no: "no" };

/** @param {Visit} visit */
export function approvals(visit) {
  const below = headed(visit, "Approvals", "What agents ask for, here or in a terminal.");
  /** @type {() => Promise<{waiting: Approval[], history: Approval[]}>} */
  const load = () => get("/api/approvals", { history: HISTORY });
  show(below, ["approvals"], load, ({ waiting, history }) => [
    ...approvalCards(waiting),
    !waiting.length &&
      empty("approvals", "Nothing is waiting", "An agent asks before it takes a scope, and before anything risky."),
    history.length > 0 &&
      section("Audit record", table(["Question", "Intent", "Answer", "By", "When"], history.map(record))),
  ]);
}

/** @param {Approval} approval */
function record({ id, intent, question, answer, answered_by: by, answered_at: at, revoked }) {
  const verdict = answer?.verdict ?? "no";
  const isLasting = ["intent", "always"].includes(verdict) && question.stake !== "outside" && !revoked;
  const word = question.stake === "question" && verdict !== "no" ? "answered" : VERDICTS[verdict];
  const [scope, isLong] = [answer?.scope ?? question.scope, question.detail.trim().includes("\n")];
  const whole = [
    h("span", visible(question.title)),
    scope && codes(scope),
    isLong ? folded("All that was shown", question.detail) : question.detail && h("code", visible(question.detail)),
    answer?.reason && h("span.muted", `“${visible(answer.reason)}”`),
    isLasting &&
      h("small.muted", `Covers ${visible(question.topic.replace(/^[a-z_]+ \{.*\}/s, "exactly this call"))}.`),
  ];
  return [
    h("div.two-lines.record", whole),
    intent && intentChip(intent),
    h(
      "div.facts",
      revoked ? badge("blocked", "taken back") : badge(verdict === "no" ? "blocked" : "done", word),
      isLasting &&
        commandButton("Take back", "approval_revoke", {
          args: { id },
          style: "plain",
          name: `Take back approval ${id}`,
        }),
    ),
    by,
    at && when(at),
  ];
}

// An editor on the official ACP SDK: node acp_editor.js PLAN AGENT ARGS…
// It carries out the plan, which is JSON, and prints all that it heard as one JSON object.

import { spawn, spawnSync } from "node:child_process";
import { once } from "node:events";
import { Readable, Writable } from "node:stream";
import { PROTOCOL_VERSION, client, ndJsonStream } from "@agentclientprotocol/sdk";

/**
 * @typedef {object} Plan
 * @property {string} [load] A session to go on with.
 * @property {string} [cwd] The folder that is open, if not this one.
 * @property {object[]} [mcpServers]
 * @property {(string | object[])[]} prompts Words, or content blocks.
 * @property {string[]} [answers] For each question: an option's name, "cancel", "hang up", or "!" and a shell line.
 * @property {object[]} [forms] The response to each form. Without this, the editor can show none.
 * @property {string} [cancelOn] Cancel the turn when a call's progress first holds this.
 */

/** @type {Plan} */
const plan = JSON.parse(process.argv[2]);
const agent = spawn(process.argv[3], process.argv.slice(4), { stdio: ["pipe", "pipe", "inherit"] });
const exited = once(agent, "exit");
const heard = { sessionId: plan.load, updates: [], questions: [], stops: [], withdrawn: 0 };

const editor = client({ name: "test editor" })
  .onNotification("session/update", async ({ params: { update, sessionId }, agent: peer }) => {
    heard.updates.push(update);
    if (
      plan.cancelOn &&
      update.sessionUpdate === "tool_call_update" &&
      JSON.stringify(update).includes(plan.cancelOn)
    ) {
      delete plan.cancelOn;
      await peer.notify("session/cancel", { sessionId });
    }
  })
  .onRequest("elicitation/create", async ({ params }) => {
    heard.questions.push(params);
    return plan.forms.shift();
  })
  .onRequest("session/request_permission", async ({ params, agent: peer, signal }) => {
    heard.questions.push(params);
    const answer = plan.answers.shift();
    const option = params.options.find(({ name }) => name === answer);
    if (option) return { outcome: { outcome: "selected", optionId: option.optionId } };
    if (answer === "cancel") {
      await peer.notify("session/cancel", { sessionId: params.sessionId });
    } else {
      if (answer === "hang up") agent.stdin.end();
      else spawnSync("sh", ["-c", answer.slice(1)]);
      await once(signal, "abort");
      heard.withdrawn++;
    }
    return { outcome: { outcome: "cancelled" } };
  });

try {
  await editor.connectWith(ndJsonStream(Writable.toWeb(agent.stdin), Readable.toWeb(agent.stdout)), async (peer) => {
    const clientCapabilities = plan.forms ? { elicitation: { form: {} } } : {};
    heard.agent = await peer.request("initialize", { protocolVersion: PROTOCOL_VERSION, clientCapabilities });
    const place = { cwd: plan.cwd ?? process.cwd(), mcpServers: plan.mcpServers ?? [] };
    if (plan.load) await peer.request("session/load", { ...place, sessionId: plan.load });
    else heard.sessionId = (await peer.request("session/new", place)).sessionId;
    for (const words of plan.prompts) {
      const prompt = typeof words === "string" ? [{ type: "text", text: words }] : words;
      const turn = peer.request("session/prompt", { sessionId: heard.sessionId, prompt });
      heard.stops.push(
        await turn.then(
          ({ stopReason }) => stopReason,
          ({ message }) => message,
        ),
      );
    }
  });
} catch (error) {
  heard.error = error.message;
}
agent.stdin.end();
[heard.status] = await exited;
console.log(JSON.stringify(heard));

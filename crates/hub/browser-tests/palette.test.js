import assert from "node:assert/strict";
import { test } from "node:test";

import { Checkout, HANDS, assertAccessible, button, inState, shows } from "./support.js";

const SEARCH = "**/api/command/search?*";

function row(page, name) {
  return page.getByRole("option", { name }).first();
}

/** Requests wait for their answer until the function that this gives is called. */
async function hold(page, address, answer) {
  let release;
  const released = new Promise((resolve) => (release = resolve));
  await page.route(address, (route) => released.then(() => answer(route)));
  return release;
}

for (const [device, handsOn] of Object.entries(HANDS)) {
  test(`by ${device}: the seven states, with a gated command refused and then approved`, async (t) => {
    const checkout = new Checkout(t).withChange();
    const page = await checkout.open();
    const hands = handsOn(page);
    const reach = async (state) => (await inState(page, state), assertAccessible(page));

    await hands.openPalette();
    await page.getByRole("group", { name: "Suggested for you" }).waitFor();
    await page.getByPlaceholder("What do you want to do?").waitFor();
    await reach("idle");

    const held = [];
    await page.route(SEARCH, (route) => held.push(route));
    await hands.type("intent");
    await reach("query");
    await page.unroute(SEARCH);
    await hands.type("s");
    await reach("results");
    for (const name of ["Search", "Navigate"]) await page.getByRole("group", { name }).waitFor();
    await hands.type(" zzqx qqzx");
    await reach("empty");
    await row(page, "Run as command: 'intents zzqx qqzx'").waitFor();
    await hands.leave();

    await hands.openPalette();
    await hands.type("/diff INT-009");
    await hands.choose(row(page, "Run as command: '/diff INT-009'"));
    await reach("failure");
    await hands.press(button(page, "Done"));

    for (const [answer, state, content] of [
      ["Refuse", "declined", "howdy"],
      ["Approve", "success", "hello"],
    ]) {
      await hands.openPalette();
      await hands.type("undo INT-001");
      await hands.choose(row(page, "Run as command: 'undo INT-001'"));
      await reach("permission");
      await shows(page, "-howdy");
      assert.match(checkout.read("greet.txt"), /howdy/);
      await hands.press(button(page, answer));
      await reach(state);
      assert.equal(checkout.read("greet.txt"), `${content}\n\nbye\n`);
      await hands.press(button(page, "Done"));
    }
    await hands.openPalette();
    await page.getByRole("group", { name: "Recent" }).getByText("Undo these changes").waitFor();
  });

  test(`by ${device}: one object of each type is found and opened`, async (t) => {
    const checkout = new Checkout(t).withChange();
    checkout.write("AGENT.md", "Prices are whole cents.\n");
    checkout.write(
      ".claude/skills/changelog/SKILL.md",
      "---\nname: changelog\ndescription: Notes\n---\nNewest first.\n",
    );
    checkout.write(".mcp.json", '{"mcpServers": {"tickets": {"command": "ticket-server"}}}');
    checkout.sh("mkdir ../depot");
    checkout.bailiwick("run", "count the llamas", ...(await checkout.model([{ text: "There are seven." }])));
    const [shop, depot] = [checkout.root, checkout.root.replace(/shop$/, "depot")];
    checkout.root = depot;
    checkout.bailiwick("intent", "list");
    checkout.root = shop;
    const page = await checkout.open();
    const hands = handsOn(page);

    const objects = [
      ["intent", "Intents", "Warmer greeting", "Latest changes"],
      ["session", "Sessions", "count the llamas", "There are seven."],
      ["artifact", "Files", "greet.txt", "howdy"],
      ["memory", "Memory", "whole cents", "Notes"],
      ["agent", "Agents", "reviewer", "Give it a task"],
      ["person", "People", "tester", / start \(/],
      ["skill", "Skills", "changelog", "Newest first."],
      ["mcp", "MCP", "tickets", "ticket-server"],
      ["connector", "Connectors", "OpenRouter", "Api key"],
      ["command", "Commands", "Show how things stand", "1 active"],
      ["app", "Views", "Trace", "edit_file"],
      ["workspace", "Workspaces", "depot", "None yet."],
    ];
    for (const [type, pill, title, content] of objects) {
      await hands.openPalette();
      await hands.find(pill, title);
      await inState(page, "results");
      await hands.choose(page.locator(`[role=option][data-type=${type}]`).filter({ hasText: title }).first());
      await page.getByRole("combobox", { name: "What do you want to do?" }).waitFor({ state: "hidden" });
      await shows(page, content);
      if (await page.locator("dialog[open]").count()) await hands.leave();
    }
    assert.equal(new URL(page.url()).searchParams.get("w"), depot);
  });
}

test("Ctrl+K and Cmd+K open it from a text field, and leaving returns to the draft", async (t) => {
  const page = await new Checkout(t).open();
  await page.keyboard.type("go draft?");
  for (const chord of ["Control+k", "Meta+k"]) {
    await page.keyboard.press(chord);
    await inState(page, "idle");
    await page.keyboard.press("Escape");
    await page.keyboard.type("!");
  }
  assert.equal(await page.getByLabel("Message", { exact: true }).inputValue(), "go draft?!!");
});

test("typing is debounced, and a slow answer never replaces a newer one", async (t) => {
  const page = await new Checkout(t).withChange().open();
  await page.clock.install();
  await page.keyboard.press("Control+k");
  await page.getByRole("group", { name: "Suggested for you" }).waitFor();
  await page.clock.pauseAt(Date.now() + 3_600_000);
  const asked = [];
  await page.route(SEARCH, (route) => asked.push(route));
  for (const letters of ["memory", " zzqx qqzx"]) {
    await page.keyboard.type(letters);
    await Promise.all([page.waitForRequest(SEARCH), page.clock.runFor(1000)]);
  }
  while (asked.length < 2) await page.evaluate("0");
  assert.deepEqual(
    asked.map((route) => new URL(route.request().url()).searchParams.get("q")),
    ["memory", "memory zzqx qqzx"],
  );

  await asked[1].continue();
  await inState(page, "empty");
  await Promise.all([
    page.waitForEvent("requestfinished", (request) => request === asked[0].request()),
    asked[0].continue(),
  ]);
  await page.evaluate("fetch('/icon.svg').then((answer) => answer.text())");
  assert.deepEqual(await page.locator("[role=option] .name").allTextContents(), ["Run as command: 'memory zzqx qqzx'"]);
});

test("when search fails, commands and recents still show, with the reason", async (t) => {
  const page = await new Checkout(t).open();
  await page.keyboard.type("/catchup\n");
  await page.getByText(/Since|Nothing has happened/).waitFor();
  await page.keyboard.press("Control+k");
  await page.getByRole("group", { name: "Recent" }).waitFor();
  const release = await hold(page, SEARCH, (route) =>
    route.fulfill({ status: 500, json: { error: "The disk is on fire." } }),
  );
  await page.keyboard.type("status\n");
  release();
  // An Enter that came before these rows takes none of them.
  await shows(page, "Search failed. The disk is on fire.");
  await page.getByRole("group", { name: "Recent" }).getByRole("option", { name: "since I last looked" }).waitFor();
  await page.keyboard.press("Enter");
  await inState(page, "success");
  await shows(page.getByRole("dialog"), "0 active");
});

test("a row that was picked before the rows were refreshed is the one that runs", async (t) => {
  const checkout = new Checkout(t);
  checkout.bailiwick("intent", "new", "First");
  checkout.bailiwick("intent", "new", "Second");
  const page = await checkout.open();
  await page.keyboard.press("Control+k");
  await row(page, "First").waitFor();
  await page.keyboard.press("Escape");
  const release = await hold(page, "**/api/command/recent?*", (route) => route.continue());
  for (const key of ["Control+k", "ArrowDown", "ArrowDown", "Enter"]) await page.keyboard.press(key);
  const [request] = await Promise.all([page.waitForRequest("**/api/command/execute"), release()]);
  assert.equal(request.postDataJSON().payload.args.name, "First");
});

test("words that could not be run, and a form that was left, are still there the next time", async (t) => {
  const page = await new Checkout(t).open();
  await page.route("**/api/command/execute", (route) => route.abort(), { times: 1 });
  await page.keyboard.press("Control+k");
  await page.keyboard.type("zzqx worth keeping\n");
  await button(page, "Another command").click();
  assert.equal(await page.getByRole("combobox").inputValue(), "zzqx worth keeping");

  const noteOnOpening = async () => {
    await page.keyboard.type("/remember\n");
    await inState(page, "form");
    return page.getByRole("dialog").getByRole("textbox").first().inputValue();
  };
  await noteOnOpening();
  await page.keyboard.type("half a thought");
  await page.keyboard.press("Escape");
  assert.equal(await noteOnOpening(), "half a thought");
  await page.keyboard.press("Enter");
  await button(page, "Done").click();
  assert.equal(await noteOnOpening(), "");
});

test("a form asks for arguments, and keeps what was typed when they are wrong", async (t) => {
  const checkout = new Checkout(t);
  const page = await checkout.open();
  await page.keyboard.press("Control+k");
  await page.keyboard.type("Create an intent\n");
  await inState(page, "form");
  await page.keyboard.type("Tidy the docs");
  await page.keyboard.press("Tab");
  await page.keyboard.type("../outside\n");
  await page.getByRole("alert").waitFor();
  await assertAccessible(page);
  assert.equal(await page.getByLabel("Name").inputValue(), "Tidy the docs");
  await page.getByLabel("Scope optional").fill("docs README.md");
  await page.keyboard.press("Enter");
  await inState(page, "success");
  assert.deepEqual(JSON.parse(checkout.bailiwick("intent", "list", "--json"))[0].scope, ["docs", "README.md"]);
});

test("Create covers an intent, a session, a note, an agent, a schedule and a workspace", async (t) => {
  const page = await new Checkout(t).open();
  await page.keyboard.press("Control+k");
  await HANDS.mouse(page).find("Commands");
  for (const id of ["intent_new", "new", "remember", "agent_new", "schedule_add", "workspace_new"]) {
    await page.getByRole("group", { name: "Create" }).getByText(`/${id}`, { exact: true }).waitFor();
  }
  for (const name of ["Search", "Launch", "Run", "Extend"]) await page.getByRole("group", { name }).waitFor();
});

test("a second Enter approves nothing, and leaving the prompt is a no", async (t) => {
  const checkout = new Checkout(t).withChange();
  const page = await checkout.open();
  await page.keyboard.type("/undo INT-001\n");
  await inState(page, "permission");
  await page.keyboard.press("Enter");
  await Promise.all([page.waitForResponse("**/api/approvals/*"), page.keyboard.press("Escape")]);
  assert.match(checkout.bailiwick("approvals", "--all"), /→ no by tester/);
  assert.match(checkout.read("greet.txt"), /howdy/);
});

test("a row opens in a new window, where a link runs nothing by itself", async (t) => {
  const checkout = new Checkout(t);
  const page = await checkout.open();
  await page.keyboard.press("Control+k");
  await page.keyboard.type("!touch made");
  await row(page, "Run as command").waitFor();
  const [other] = await Promise.all([
    checkout.context.waitForEvent("page"),
    page.getByRole("button", { name: "Open in new window" }).click(),
  ]);
  await shows(other, "touch made");
  assert.equal(checkout.sh("ls"), "greet.txt\n");
  await button(other, "Run my own shell command").click();
  await shows(other, "Exit status 0");
  assert.equal(checkout.sh("ls"), "greet.txt\nmade\n");
});

test("the shortcut sheet and the keys come from the catalog, as the person has bound them", async (t) => {
  const checkout = new Checkout(t);
  checkout.write("../home/config.toml", '[keys]\nview_map = ["g x"]\n');
  const page = await checkout.open();
  await page.getByRole("main").focus();
  await page.keyboard.press("?");
  await inState(page, "sheet");
  await assertAccessible(page);
  assert.equal(await page.locator(".sheet > div", { hasText: "Map" }).locator("dd").textContent(), "GX");
  await page.keyboard.press("Escape");
  await page.keyboard.type("gx");
  await page.waitForURL("**/map");
});

test("an extension is found by a skill that it holds, and installed after a look at it", async (t) => {
  const checkout = new Checkout(t);
  const plugins = [{ name: "kit", source: "./kit", description: "Paperwork helpers" }];
  checkout.write("../market/marketplace.json", JSON.stringify({ name: "acme", plugins }));
  checkout.write("../market/kit/skills/pdf/SKILL.md", "---\ndescription: Fills forms\n---\nFill it.\n");
  checkout.bailiwick("marketplace", "add", "../market");
  const page = await checkout.open();
  const hands = HANDS.mouse(page);

  await hands.openPalette();
  await hands.type("pdf");
  await hands.choose(row(page, /Install kit/));
  await hands.press(button(page, "Install an extension"));
  await shows(page, "kit:pdf: Fills forms");
  assert.match(checkout.bailiwick("extension", "list"), /Nothing is installed/);
  await hands.press(button(page, "Approve"));
  await shows(page, "Installed kit@acme");
});

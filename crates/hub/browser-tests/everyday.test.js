// One step off the usual path: live updates, slips of the hand, and what to do after a refusal.

import assert from "node:assert/strict";
import { test } from "node:test";

import { Checkout, assertAccessible, button, call, inState, shows } from "./support.js";

async function says(page, words) {
  await page.keyboard.press("Control+k");
  await page.keyboard.type(`${words}\n`);
}

test("everyday words open a view, change the theme, and find any file", async (t) => {
  const page = await new Checkout(t).open();
  await says(page, "memory");
  await page.waitForURL("**/memory");
  await says(page, "dark mode");
  await page.locator("html[data-theme=dark]").waitFor();
  await says(page, "open greet");
  await shows(page, "3 lines by no intent");
});

test("a recent command shows that it failed, and opens its form instead of running", async (t) => {
  const checkout = new Checkout(t);
  const page = await checkout.open();
  await page.keyboard.type("!echo once >>log; false\n");
  await shows(page, "Exit status 1");
  await page.keyboard.press("Control+k");
  await page.getByRole("option", { name: /echo once.*failed/ }).click();
  await inState(page, "form");
  assert.equal(await page.getByLabel("Command", { exact: true }).inputValue(), "echo once >>log; false");
  assert.equal(checkout.read("log"), "once\n");
});

test("an intent gets two checks, is cancelled, and a conflict of its undo has a button", async (t) => {
  const checkout = new Checkout(t).withChange();
  const page = await checkout.open();
  await page.goto(`${checkout.url}/intents/INT-001`);
  await button(page, "Edit").click();
  await page.getByLabel("Checks optional").fill("echo a, b");
  await page.getByLabel("Checks, entry 2").fill("true");
  await assertAccessible(page);
  await page.keyboard.press("Enter");
  await page.locator(".terms code", { hasText: "echo a, b" }).waitFor();
  await button(page, "Cancel it").click();
  await button(page, "Reopen").waitFor();
  const { checks, status, scope } = JSON.parse(checkout.bailiwick("intent", "show", "INT-001", "--json"));
  assert.deepEqual([checks, status, scope], [["echo a, b", "true"], "cancelled", ["greet.txt"]]);

  checkout.write("greet.txt", "mine\n\nbye\n");
  await says(page, "undo");
  await button(page, "Keep both sides between markers").click();
  await button(page, "Approve").click();
  await inState(page, "success");
  assert.match(checkout.read("greet.txt"), /<<<<<<</);
});

test("review keeps its scroll, selection and folds while an agent writes, and has colours and marks", async (t) => {
  const checkout = new Checkout(t);
  checkout.write("b.py", "total = price * 2\n");
  checkout.bailiwick("intent", "new", "Wide", "--scope", "*");
  const runs = (line) => checkout.bailiwick("exec", "--intent", "INT-001", "--", "sh", "-c", line);
  runs("echo x >a.txt; echo 'total = cost * 2' >b.py; seq 200 >c.txt");
  const page = await checkout.open();
  await page.goto(`${checkout.url}/review/INT-001`);
  await page.locator(".added mark", { hasText: "cost" }).waitFor();
  await page.locator(".added [data-kind=constant]", { hasText: "2" }).waitFor();
  await assertAccessible(page);
  await page.locator("summary", { hasText: "a.txt" }).click();
  await page.getByText("+150").dblclick();
  const state = () =>
    page.evaluate(() => [
      document.querySelector("main").scrollTop,
      `${getSelection()}`,
      document.querySelector(".file").open,
    ]);
  const before = await state();

  runs("echo y >>a.txt; echo last >d.txt");
  await page.locator("summary", { hasText: "d.txt" }).waitFor({ state: "attached" });

  assert.ok(before[0] > 0 && before[1]);
  assert.deepEqual(await state(), before);
});

test("a hand edit appears by itself, and a line leads to the turn that wrote it", async (t) => {
  const checkout = new Checkout(t);
  const flags = await checkout.model([call("edit_file", { path: "greet.txt", old: "hello", new: "howdy" })]);
  checkout.bailiwick("run", "be warmer", "--scope", "greet.txt", "--check", "true", ...flags);
  const page = await checkout.open();
  await page.goto(`${checkout.url}/file?path=greet.txt`);
  await shows(page, "howdy");
  checkout.write("greet.txt", "howdy\n\nby hand\n");
  await page.locator(".blame").getByText("by hand").waitFor();
  await page.getByRole("link", { name: "The turn that wrote line 1" }).click();
  await page.locator(".said.sought", { hasText: "be warmer" }).waitFor();
});

test("notes are edited and removed, and the map shows an overlap on files to come", async (t) => {
  const checkout = new Checkout(t);
  checkout.write("AGENT.md", "# Mine\n\n- Use cents.\n- Use tabs.\n");
  for (const scope of ["new/**", "new/api/*.py"]) checkout.bailiwick("intent", "new", "Later", "--scope", scope);
  const page = await checkout.open();
  await page.goto(`${checkout.url}/memory`);
  await button(page, "Edit: Use cents.").click();
  await page.getByLabel("Text").fill("Use whole cents.");
  await page.keyboard.press("Enter");
  await button(page, "Remove: Use tabs.").click();
  await button(page, "Approve").click();
  await shows(page, "Removed from AGENT.md.");
  assert.equal(checkout.read("AGENT.md"), "# Mine\n\n- Use whole cents.\n");
  const [view, notice] = await Promise.all(["main", ".notices"].map((part) => page.locator(part).boundingBox()));
  assert.ok(notice.y >= view.y + view.height, "a notice covers the view");

  await page.goto(`${checkout.url}/map`);
  await shows(page, "./new/api");
});

test("a double click starts one agent, Esc first leaves the field, and a retry's notice ends", async (t) => {
  const checkout = new Checkout(t).withChange();
  const waits = call("execute_command", { command: "sleep 600" });
  const page = await checkout.open(await checkout.model([{ ...waits, faults: ["500"], delay: 1 }]));
  await page.goto(`${checkout.url}/intents/INT-001`);
  await button(page, "Work on it").dblclick();
  await shows(page, "Asking the model again");
  await shows(page, "sleep 600");
  await page.getByText("Asking the model again").waitFor({ state: "hidden" });
  assert.equal(JSON.parse(checkout.bailiwick("sessions", "--json")).length, 1);

  const sent = [];
  page.on("request", (request) => request.method() === "POST" && sent.push(request.url()));
  await page.getByLabel("Message", { exact: true }).press("Escape");
  assert.deepEqual([await page.evaluate(() => document.activeElement.tagName), sent], ["MAIN", []]);
  await page.keyboard.press("Escape");
  await shows(page, "Interrupted.");
});

test("a long output is read whole, a pasted image is attached, and a wide table scrolls", async (t) => {
  const checkout = new Checkout(t);
  const cells = Array(12).fill("unbreakable").join("|");
  const table = `|${cells}|\n|${cells.replace(/\w+/g, "-")}|\n`;
  const page = await checkout.open(await checkout.model([{ text: table }]), { viewport: { width: 360, height: 740 } });
  await page.keyboard.type("!seq 30000\n");
  await button(page, "Show all of it").click();
  await page.locator(".shell pre", { hasText: /\s15000\s/ }).waitFor();

  const field = page.getByLabel("Message", { exact: true });
  const paste = () =>
    field.evaluate(async (element) => {
      const [canvas, clipboardData] = [new OffscreenCanvas(3, 2), new DataTransfer()];
      canvas.getContext("2d");
      clipboardData.items.add(new File([await canvas.convertToBlob()], "shot.png", { type: "image/png" }));
      element.dispatchEvent(new ClipboardEvent("paste", { clipboardData }));
    });
  const thumbnail = page.getByRole("img", { name: "Attached image" });
  await paste();
  await thumbnail.waitFor();
  await assertAccessible(page);
  await button(page, "Remove the image").click();
  assert.deepEqual([await field.inputValue(), await thumbnail.count()], ["", 0]);
  await paste();
  await thumbnail.waitFor();
  await field.pressSequentially("look");
  await page.reload();
  await thumbnail.waitFor();
  assert.equal(await field.inputValue(), "look");
  await field.press("Enter");
  await thumbnail.waitFor({ state: "detached" });
  await page.locator(".transcript .said", { hasText: /^look \[image\]$/ }).waitFor();
  await page.getByRole("heading", { name: "look [image]", exact: true }).waitFor();
  const wide = page.locator(".prose .wide");
  assert.ok(await wide.evaluate(({ scrollWidth, clientWidth }) => scrollWidth > clientWidth));
  const [{ id }] = JSON.parse(checkout.bailiwick("sessions", "--json"));
  assert.match(checkout.bailiwick("export", id), /image/i);
});

test("a pasted SVG is refused with a notice, and a rewind gives its prompt back", async (t) => {
  const checkout = new Checkout(t);
  const page = await checkout.open(await checkout.model([{ text: "Heard." }]));
  const field = page.getByLabel("Message", { exact: true });
  await field.evaluate((element) => {
    const clipboardData = new DataTransfer();
    clipboardData.items.add(new File(["<svg/>"], "a.svg", { type: "image/svg+xml" }));
    element.dispatchEvent(new ClipboardEvent("paste", { clipboardData }));
  });
  await shows(page, "The image was not attached.");
  await field.pressSequentially("first words\n");
  await shows(page, "Heard.");
  await page.getByText("Working…").waitFor({ state: "hidden" });

  await field.pressSequentially("/rewind 1\n");
  await button(page, "Approve").click();

  await inState(page, "success");
  assert.equal(await field.inputValue(), "first words");
});

test("an old sign-in link signs no tab out, and an unknown address says so", async (t) => {
  const checkout = new Checkout(t);
  const page = await checkout.open();
  const other = await checkout.context.newPage();
  await other.goto(`${checkout.url}/#token=old`);
  await shows(other, "What should change?");
  for (const [address, words] of [
    ["old.html", "There is nothing at this address"],
    ["memory/extra", "There is nothing at this address"],
    ["chat/absent", "There is no conversation at this address"],
  ]) {
    await page.goto(`${checkout.url}/${address}`);
    await shows(page, words);
  }
});

test("a form keeps what was added meanwhile, a note its lines, and a number its meaning", async (t) => {
  const checkout = new Checkout(t).withChange();
  const page = await checkout.open();
  await page.goto(`${checkout.url}/intents/INT-001`);
  await button(page, "Edit").dblclick({ delay: 100 });
  await inState(page, "form");
  checkout.bailiwick("intent", "edit", "INT-001", "--add-scope", "theirs");
  await page.getByLabel("Scope, entry 2").fill("mine");
  await page.keyboard.press("Enter");
  await page.locator(".terms code", { hasText: "mine" }).waitFor();
  const { scope } = JSON.parse(checkout.bailiwick("intent", "show", "INT-001", "--json"));
  assert.deepEqual(scope, ["greet.txt", "mine", "theirs"]);

  await says(page, "new note");
  await page.getByLabel("Note", { exact: true }).fill("Use this:\n    code\n\nAnd that.");
  await page.keyboard.press("Enter");
  await inState(page, "success");
  assert.match(checkout.read("AGENT.md"), /^- Use this:\n {6}code\n\n {2}And that\.$/m);
  await page.keyboard.press("Escape");

  await says(page, "cost limit");
  await page.getByLabel("Value").fill("2,50");
  await page.keyboard.press("Enter");
  await shows(page, "it takes a number");
});

test("Ctrl+K and Enter set no agent to work", async (t) => {
  const checkout = new Checkout(t);
  checkout.bailiwick("intent", "new", "Later");
  const page = await checkout.open();
  await page.keyboard.press("Control+k");
  await page.getByRole("option", { name: /Start INT-/, selected: true }).waitFor();
  await page.keyboard.press("Enter");
  await inState(page, "form");
});

test("review keeps the line in sight and the selection when that very file changes", async (t) => {
  const checkout = new Checkout(t);
  checkout.bailiwick("intent", "new", "Long", "--id", "L", "--scope", "long");
  const writes = (line) => checkout.bailiwick("exec", "--intent", "L", "--", "sh", "-c", line);
  writes("seq -f 'beta %g' 200 > long");
  const page = await checkout.open();
  await page.goto(`${checkout.url}/review/L`);
  const line = page.locator(".text", { hasText: /^\+beta 100$/ });
  await line.scrollIntoViewIfNeeded();
  await line.selectText();
  const { y } = await line.boundingBox();

  writes("{ seq -f 'alpha %g' 8; cat long; } > /tmp/long.$$ && cat /tmp/long.$$ > long && rm /tmp/long.$$");
  await page.locator(".text", { hasText: "+alpha 8" }).waitFor();

  assert.ok(Math.abs((await line.boundingBox()).y - y) < 2);
  assert.equal((await page.evaluate(() => String(globalThis.getSelection()))).trim(), "+beta 100");
});

test("a blocked row of the fleet is reopened and taken up again by its buttons", async (t) => {
  const checkout = new Checkout(t);
  checkout.bailiwick("intent", "new", "Warmer greeting", "--scope", "greet.txt", "--check", "true");
  const flags = await checkout.model([call("edit_file", { path: "greet.txt", old: "hello", new: "howdy" })]);
  assert.throws(() => checkout.bailiwick("fleet", "--max-turns", "1", ...flags));
  const page = await checkout.open(await checkout.model([]));
  for (const view of ["intents", "intents/INT-001", "fleet"]) {
    await page.goto(`${checkout.url}/${view}`);
    await shows(page, "“Turn limit” raises it.");
  }
  await assertAccessible(page);

  await button(page, "Reopen").click();
  await button(page, "Go on").click();

  await page.locator(".badge[data-state=done]").waitFor();
});

test("a chat whose model has failed goes on by a button", async (t) => {
  const checkout = new Checkout(t);
  checkout.write("../home/config.toml", "retries = 0");
  const page = await checkout.open(await checkout.model([{ text: "Here again.", faults: ["500"] }]));
  await page.keyboard.type("hello\n");
  await shows(page, "Go on later, or choose another model.");
  await button(page, "Go on").click();
  await shows(page, "Here again.");
});

test("the notice of a waiting approval goes with it", async (t) => {
  const checkout = new Checkout(t).withChange();
  const page = await checkout.open();
  let hold;
  const held = new Promise((resolve) => (hold = resolve));
  await page.route("**/api/command/execute", hold);
  await page.keyboard.type("/undo INT-001\n");
  const route = await held;
  await page.keyboard.press("Control+k");
  await inState(page, "idle");
  await route.continue();
  await shows(page, "waits under Approvals");

  const [{ id }] = JSON.parse(checkout.bailiwick("approvals", "--json"));
  checkout.bailiwick("approvals", "no", String(id));

  await page.getByText("waits under Approvals").waitFor({ state: "detached" });
});

test("on a phone, a long action counts its seconds until it ends, and the audit is read whole", async (t) => {
  const checkout = new Checkout(t);
  const [long, waits] = ["word ".repeat(40).trim(), "until [ -e ../go ]; do sleep 0.1; done"];
  checkout.bailiwick("intent", "new", "Slow", "--scope", "greet.txt", "--check", waits.replace("..", checkout.dir));
  checkout.write("../home/config.toml", 'approvals = "ask"');
  const steps = [
    call("select_active_intent", { intent_id: "INT-001" }),
    call("request_scope", { paths: ["docs/a/very/deep/folder/of/pages/**"], reason: `because ${long} end` }),
    call("execute_command", { command: `touch ${long} last` }),
    { text: "Over." },
  ];
  const page = await checkout.open(await checkout.model(steps), { viewport: { width: 360, height: 740 } });
  await page.keyboard.type("go\n");
  for (const asked of ["because word", "touch word"]) {
    await page.locator(".approval", { hasText: asked }).getByRole("button", { name: "Refuse" }).click();
    await page.getByLabel("A reason for the agent").fill(`not ${long} now`);
    await page.keyboard.press("Enter");
  }
  await shows(page, "Over.");

  await says(page, "/intent_done INT-001");
  await shows(page, /Running… [1-9] s/);
  await page.keyboard.press("Escape");
  const clock = page.getByText(/Mark an intent done… \d+ s/);
  await clock.waitFor();
  checkout.write("../go", "");
  await clock.waitFor({ state: "detached" });

  await page.goto(`${checkout.url}/approvals`);
  for (const whole of ["folder/of/pages/**", `because ${long} end`, `touch ${long} last`, `not ${long} now`])
    await page.locator(".record", { hasText: whole }).first().waitFor();
  const isCut = (element) => element.clientWidth > 0 && element.scrollWidth > element.clientWidth + 1;
  for (const part of await page.locator("html, main, .record, .record *").all())
    assert.ok(!(await part.evaluate(isCut)));
});

// A checkout with some history, the real hub on it, and real Chromium. Only the model is scripted.

import assert from "node:assert/strict";
import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import fs from "node:fs";
import { tmpdir } from "node:os";
import path from "node:path";
import { createInterface } from "node:readline";
import { after } from "node:test";

import axe from "axe-core";

import { launchChromium } from "./chromium.js";

const PROJECT = path.resolve(import.meta.dirname, "../../..");
const BINARY =
  process.env.BAILIWICK ?? path.resolve(PROJECT, process.env.CARGO_TARGET_DIR ?? "target", "debug/bailiwick");
/** Only keeps a broken test from hanging. */
const PATIENCE_MS = Number(process.env.PATIENCE_MS ?? 60_000);

let launched;
after(async () => (await launched)?.close());

function browser() {
  return (launched ??= launchChromium());
}

export class Checkout {
  constructor(t) {
    this.dir = fs.realpathSync(fs.mkdtempSync(path.join(tmpdir(), "bailiwick-page-")));
    this.root = path.join(this.dir, "shop");
    this.processes = [];
    this.env = {
      PATH: process.env.PATH,
      PYENV_ROOT: process.env.PYENV_ROOT,
      HOME: path.join(this.dir, "user"),
      USER: "tester",
      BAILIWICK_HOME: path.join(this.dir, "home"),
      GIT_CONFIG_NOSYSTEM: "1",
    };
    this.write("../user/.gitconfig", "[user]\nname = tester\nemail = tester@example.com\n");
    this.write("greet.txt", "hello\n\nbye\n");
    this.sh("git init -q -b main && git add -A && git commit -q -m start");
    t.after(async () => {
      await this.context?.close();
      for (const started of this.processes.reverse()) await this.stop(started);
      fs.rmSync(this.dir, { recursive: true, force: true });
      assert.deepEqual(this.pageErrors, []);
    });
  }

  /** Uncaught errors and breaches of the content security policy. Any fails the test. */
  pageErrors = [];

  write(file, content) {
    fs.mkdirSync(path.dirname(path.join(this.root, file)), { recursive: true });
    fs.writeFileSync(path.join(this.root, file), content);
  }

  read(file) {
    return fs.readFileSync(path.join(this.root, file), "utf8");
  }

  sh(line) {
    return execFileSync("sh", ["-c", line], { cwd: this.root, env: this.env, encoding: "utf8" });
  }

  bailiwick(...args) {
    return execFileSync(BINARY, args, { cwd: this.root, env: this.env, encoding: "utf8", stdio: "pipe" });
  }

  /** INT-001, which has turned "hello" into "howdy". */
  withChange() {
    this.bailiwick("intent", "new", "Warmer greeting", "--scope", "greet.txt");
    this.bailiwick("do", "edit_file", '{"path": "greet.txt", "old": "hello", "new": "howdy"}', "--intent", "INT-001");
    return this;
  }

  start(args, program = BINARY) {
    const started = spawn(program, args, { cwd: this.root, env: this.env, stdio: ["ignore", "pipe", "ignore"] });
    this.processes.push(started);
    return started;
  }

  async stop(started) {
    if (started.exitCode !== null || started.signalCode) return;
    started.kill();
    await once(started, "exit");
  }

  /** Starts a scripted model, and gives the flags that name it. */
  async model(steps) {
    this.write("../steps.json", JSON.stringify(steps));
    const server = this.start(["-B", path.join(PROJECT, "tools/scripted_model.py"), "../steps.json"], "python3");
    return ["--model", "compat/scripted", "--base-url", await firstLine(server)];
  }

  /** Starts the hub, and gives a signed-in page. */
  async open(flags = [], options = {}) {
    this.hub = this.start(["serve", "--port", "0", "--json", ...flags]);
    ({ url: this.url, token: this.token } = JSON.parse(await firstLine(this.hub)));
    this.context = await (await browser()).newContext({ viewport: { width: 1280, height: 800 }, ...options });
    this.context.setDefaultTimeout(PATIENCE_MS);
    this.context.on("weberror", (error) => this.pageErrors.push(error.error().message));
    this.context.on(
      "console",
      (line) => /Security Policy|Trusted/.test(line.text()) && this.pageErrors.push(line.text()),
    );
    const page = await this.context.newPage();
    await page.goto(`${this.url}/#token=${this.token}`);
    await page.getByRole("heading", { name: "New conversation" }).waitFor();
    return page;
  }

  /** Kills the hub, and starts another at the same port. */
  async restartHub(flags = []) {
    this.hub.kill("SIGKILL");
    await once(this.hub, "exit");
    this.hub = this.start(["serve", "--port", new URL(this.url).port, "--json", ...flags]);
    ({ token: this.token } = JSON.parse(await firstLine(this.hub)));
  }

  /** Closes the tab, and gives a new one at `where`. */
  async reopen(page, where = new URL(page.url()).pathname) {
    await page.close();
    const next = await this.context.newPage();
    await next.goto(`${this.url}${where}#token=${this.token}`);
    return next;
  }
}

async function firstLine(started) {
  return (await once(createInterface(started.stdout), "line"))[0];
}

export function call(name, args) {
  return { calls: [{ name, args }] };
}

export function inState(page, state) {
  return page.locator(`dialog[open][data-state=${state}]`).waitFor();
}

export function shows(place, text) {
  return place.getByText(text).filter({ visible: true }).first().waitFor();
}

export async function assertAccessible(page) {
  await page.evaluate(axe.source);
  const { violations } = await page.evaluate("axe.run({ resultTypes: ['violations'] })");
  const serious = violations.filter(({ impact }) => ["serious", "critical"].includes(impact));
  assert.deepEqual(
    serious.flatMap(({ id, nodes }) => nodes.map(({ html, failureSummary }) => `${id}: ${html} ${failureSummary}`)),
    [],
    page.url(),
  );
}

/** The two ways to work the page. Each uses only its own device; with the mouse, text comes as from a paste. */
export const HANDS = {
  keyboard: (page) => ({
    openPalette: () => page.keyboard.press("Control+k"),
    async press(control) {
      await control.waitFor();
      for (let stops = 0; !(await control.evaluate((element) => element === document.activeElement)); stops++) {
        assert.ok(stops < 80, "Tab does not reach the control");
        await page.keyboard.press("Tab");
      }
      await page.keyboard.press("Enter");
    },
    type: (text) => page.keyboard.type(text),
    send: () => page.keyboard.press("Enter"),
    async choose(row) {
      await row.waitFor();
      for (let moves = 0; (await row.getAttribute("aria-selected")) !== "true"; moves++) {
        assert.ok(moves < 200, "the arrows do not reach the row");
        await page.keyboard.press("ArrowDown");
      }
      await page.keyboard.press("Enter");
    },
    find: (_pill, words) => page.keyboard.type(words),
    leave: () => page.keyboard.press("Escape"),
  }),
  mouse: (page) => ({
    openPalette: () => page.getByRole("button", { name: "Command Center" }).click(),
    press: (control) => control.click(),
    type: (text) => page.keyboard.insertText(text),
    send: () => page.getByRole("button", { name: "Send" }).click(),
    choose: (row) => row.click(),
    find: (pill) => page.getByRole("group", { name: "Filter" }).getByRole("button", { name: pill }).click(),
    leave: () => page.getByRole("button", { name: "Close" }).click(),
  }),
};

export function button(page, name) {
  return page.getByRole("button", { name, exact: true }).last();
}

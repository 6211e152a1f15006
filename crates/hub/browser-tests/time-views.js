// For tools/interfaces_bench.py: prints how many milliseconds each view takes from its address to its last change.

import { launchChromium } from "./chromium.js";

const ROUNDS = 3;
const QUIET_MS = 400;

const [url, token, ...views] = process.argv.slice(2);
const browser = await launchChromium();
const page = await browser.newPage({ viewport: { width: 1280, height: 800 } });
await page.addInitScript(() => {
  // A task that follows a frame's callbacks runs once that frame is laid out and painted.
  const note = () => requestAnimationFrame(() => setTimeout(() => (window.changedAt = performance.now())));
  new MutationObserver(note).observe(document, { childList: true, subtree: true });
});
await page.goto(`${url}/#token=${token}`);
const times = {};
for (const view of views) {
  const rounds = [];
  for (let round = 0; round < ROUNDS; round++) {
    let waiting = 0;
    const count = (step) => (request) => (waiting += request.url().includes("/api/events") ? 0 : step);
    await page.goto("about:blank");
    page.on("request", count(1)).on("requestfinished", count(-1)).on("requestfailed", count(-1));
    await page.goto(`${url}/${view}`);
    do await page.waitForFunction((quiet) => performance.now() - window.changedAt > quiet, QUIET_MS);
    while (waiting > 0);
    rounds.push(await page.evaluate(() => window.changedAt));
    page.removeAllListeners();
  }
  times[view] = rounds.sort((one, other) => one - other)[ROUNDS >> 1];
}
await browser.close();
console.log(JSON.stringify(times));

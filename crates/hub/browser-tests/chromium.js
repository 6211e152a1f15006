import { execFileSync } from "node:child_process";

import { chromium } from "playwright-core";

/** The machine's own, or the one that CHROMIUM names. */
export function launchChromium() {
  const found = "command -v chromium || command -v chromium-browser || command -v google-chrome";
  const executablePath = process.env.CHROMIUM ?? execFileSync("sh", ["-c", found], { encoding: "utf8" }).trim();
  return chromium.launch({ executablePath, args: ["--disable-gpu", "--disable-quic"] });
}

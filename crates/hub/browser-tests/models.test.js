// The picker of /model.

import assert from "node:assert/strict";
import { test } from "node:test";

import { Checkout, assertAccessible, shows } from "./support.js";

test("/model lists the models of the providers that are set up, and takes any name as typed", async (t) => {
  const checkout = new Checkout(t);
  checkout.write("../home/keys.toml", 'ANTHROPIC_API_KEY = "sk-stored"');
  const page = await checkout.open(await checkout.model([]));
  const row = (name) => page.getByRole("option", { name });

  await page.keyboard.type("/model\n");
  await row(/claude-sonnet-5-6.*1M window, \$2 in, \$10 out/).waitFor();
  await row(/compat\/scripted/).waitFor();
  assert.equal(await row(/openai\/gpt/).count(), 0);
  await assertAccessible(page);
  await page.keyboard.type("opus-5-6\n");
  await shows(page, "the model is anthropic/claude-opus-5-6");

  await page.getByLabel("Message", { exact: true }).pressSequentially("/model\n");
  await page.getByLabel("Choose a model").fill("ollama/qwen3:14b");
  await row(/as typed/).click();
  await shows(page, "the model is ollama/qwen3:14b");
});

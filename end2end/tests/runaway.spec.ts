import {
  button,
  card,
  dialog,
  expect,
  expectAccessible,
  open,
  PHONE,
  row,
  stat,
  test,
  toast,
} from "../support/test.ts";

test.describe("on a phone", () => {
  test.use(PHONE);

  test("runaway spend: from the alert to its cause, a block, and undo", async ({ page, weir }) => {
    await open(page, "/");
    const budget = await dialog(page, "Set budget");
    await budget.getByLabel("Dollars a day").fill("100");
    await button(budget, "Save the budget").tap();
    await expect(stat(page, "Spend today").locator("..")).toContainText("of $100.00");

    await weir.api("PUT /v1/clients/agents", { name: "Agents", tier: "pro", reason: "contract" });
    const loop = await weir.api("POST /v1/clients/agents/keys", { name: "nightly" });
    const calm = await weir.api("POST /v1/clients/agents/keys", { name: "website" });
    await weir.report(
      { key_id: loop.id, tool: "research", model: "large", usd: "80" },
      { key_id: loop.id, tool: "research", model: "small", usd: "2" },
      { key_id: loop.id, tool: "search", usd: "1" },
      { key_id: calm.id, tool: "research", usd: "0.50" },
      { client: "bystander", usd: "0.25" },
    );
    const alert = async (): Promise<string | undefined> =>
      JSON.stringify(await weir.api("GET /v1/alerts")).match(/[^"]*\/usage\?[^"]*/)?.[0];
    await expect.poll(alert).toBeDefined();
    await open(page, (await alert()) ?? "");

    await expect(page.getByText("The service's daily budget of $100.00 runs out in")).toBeVisible();
    await expect(page.getByText("$16.25 is left")).toBeVisible();
    for (const [list, name, spend] of [
      ["By client", "Agents", "$83.50"],
      ["By key", "nightly", "$83.00"],
      ["By tool", "research", "$82.00"],
      ["By model", "large", "$80.00"],
    ]) {
      const top = card(page, list).getByRole("row").nth(1);
      await expect(top).toContainText(spend);
      await top.getByRole("link", { name }).tap();
      await expect(card(page, list)).toBeHidden();
    }
    await expectAccessible(page);

    await button(page, "Block this key's use of this tool for 1 h").tap();
    await expect(page.getByText("Blocked for 59 min")).toBeVisible();
    const calls = [loop, calm].flatMap(({ key }) => ["research", "search"].map((tool) => ({ key, tool })));
    expect(await weir.check(calls)).toMatchObject([{ reason: "blocked" }, ...Array(3).fill({ allowed: true })]);
    await button(toast(page), "Undo").tap();
    await expect(toast(page)).toContainText("Undone");
    expect(await weir.check(calls[0])).toMatchObject({ allowed: true });
  });
});

test("a block is placed on a pasted network, removed, and put back", async ({ page, weir }) => {
  await open(page, "/blocks");
  await page.keyboard.press("n");
  const form = page.getByRole("dialog");
  await form.getByLabel("Addresses or networks").fill("198.51.100.0/24, 2001:db8::1");
  await button(form, "Block").click();
  await expect(row(page, "198.51.100.0/24")).toContainText("in 59 min");
  const caller = { ip: "198.51.100.20" };
  expect(await weir.check(caller)).toMatchObject({ reason: "blocked" });
  await button(page, "Unblock").click();
  await expect(page.getByText("Nothing is blocked")).toBeVisible();
  expect(await weir.check(caller)).toMatchObject({ allowed: true });
  await button(toast(page), "Undo").click();
  await expect(row(page, "198.51.100.0/24")).toBeVisible();
  expect(await weir.check(caller)).toMatchObject({ reason: "blocked" });
});

test("a spent service budget has a banner until it is removed", async ({ page, weir }) => {
  await weir.api("PATCH /v1/settings", { daily_budget_usd: "3" });
  await open(page, "/");
  await weir.report({ client: "acme", usd: "3" });
  const banner = page.getByText("Today's budget of $3.00 is used up.");
  await expect(banner).toBeVisible();
  expect(await weir.check({ client: "other" })).toMatchObject({ reason: "budget_exceeded" });

  const budget = await dialog(page, "Set budget");
  await budget.getByLabel("Dollars a day").clear();
  await button(budget, "Save the budget").click();
  await budget.getByLabel("Reason").fill("Launch day");
  await button(budget, "Save the budget").click();
  await expect(banner).toBeHidden();
  expect(await weir.check({ client: "other" })).toMatchObject({ allowed: true });
});

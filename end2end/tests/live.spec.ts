import { card, dialog, expect, expectPulse, gauge, open, row, stat, test } from "../support/test.ts";

test("the page agrees with enforcement", async ({ page, weir }) => {
  await weir.api("PUT /v1/tiers/capped", { limits: [{ name: "budget", meter: "usd", window: "day", max: "10" }] });
  await weir.api("PUT /v1/clients/acme", { tier: "capped", reason: "contract" });
  await weir.report({ client: "acme", usd: "6" });
  await weir.check({ client: "acme", hold: { usd: "3.50" } });
  await open(page, "/clients/acme");
  await expect(row(card(page, "Limits"), "budget")).toContainText(/\$6.00 \/ \$10dollars.*\$3.50\$0.50/);
  expect(await weir.check({ client: "acme", hold: { usd: "0.51" } })).toMatchObject({ reason: "held" });
  expect(await weir.check({ client: "acme", hold: { usd: "0.50" } })).toMatchObject({ allowed: true });
});

test("calls that one limit refuses leave the other's gauge alone", async ({ page, weir }) => {
  const minute = { name: "minute", meter: "calls", window: "rolling", seconds: 60, max: 2 };
  await weir.api("PUT /v1/tiers/small", { limits: [minute, { name: "day", meter: "calls", window: "day", max: 100 }] });
  await weir.api("PUT /v1/clients/acme", { tier: "small" });
  expect(await weir.burst({ client: "acme" }, 6)).toBe(2);
  await open(page, "/clients/acme");
  await expect(row(card(page, "Limits"), "2 / 100").getByRole("cell").nth(3)).toHaveText("98");
});

test("updates leave typing, focus and an open dialog alone", async ({ page, weir }) => {
  await weir.burst({ client: "first" }, 2);
  await weir.check({ client: "second" });
  await open(page, "/");
  const link = page.getByRole("link", { name: "second", exact: true });
  await link.focus();
  await weir.report({ client: "second", usd: "4" });
  await expect(card(page, "Nearest to a limit").getByRole("row").nth(1)).toContainText("second");
  await expect(link).toBeFocused();

  const field = (await dialog(page, "Set budget")).getByLabel("Dollars a day");
  await field.pressSequentially("12");
  await weir.api("PATCH /v1/settings", { daily_budget_usd: "900" });
  await expect(page.locator("#figures")).toContainText("of $900.00");
  await page.keyboard.type("5");
  await expect(field).toHaveValue("125");
});

test("eight tabs over HTTP/1.1 all stay live", async ({ context, weir }) => {
  const tabs = [];
  for (let count = 0; count < 8; count++) {
    tabs.push(await context.newPage());
    await open(tabs[count], "/");
  }
  await weir.report({ client: "acme", usd: "2" });
  for (const tab of tabs) await expect(stat(tab, "Spend today")).toHaveText("$2.00");
});

test("SIGTERM with a page open ends within five seconds and loses nothing", async ({ page, weir }) => {
  await open(page, "/");
  await weir.burst({ client: "acme" }, 4);
  await expect(gauge(row(page, "acme"), "day")).toHaveAttribute("aria-valuetext", "4 of 1,000");
  await weir.check({ client: "acme" });
  const asked = Date.now();
  expect(await weir.process.stop("SIGTERM")).toBe(0);
  expect(Date.now() - asked).toBeLessThan(5000);
  await expectPulse(page, "stale");
  await weir.start();
  await expectPulse(page, "live");
  await page.goto("/clients/acme");
  await expect(gauge(page, "day")).toHaveAttribute("aria-valuetext", "5 of 1,000");
});

test.describe("in another time zone", () => {
  test.use({ timezoneId: "Asia/Kolkata" });

  test("days are UTC days, by pointer or keyboard, and selecting some narrows the view", async ({ page, weir }) => {
    const day = (ago: number): string => new Date(Date.now() - ago * 86_400_000).toISOString().slice(0, 10);
    // 20:00 UTC is already the next day in Kolkata.
    await weir.report(...[1, 2, 4].map((usd, at) => ({ client: "acme", usd, time: `${day(3 - at)}T20:00:00Z` })));
    await open(page, "/usage?meter=usd&range=30d");
    await expect(card(page, "History")).toContainText("$7.00");
    const [plot, tip] = [page.locator(".plot"), page.locator(".tip")];
    await plot.focus();
    for (const spend of ["$4.00", "$2.00", "$1.00"]) {
      await page.keyboard.press("ArrowLeft");
      await expect(tip).toContainText(`UTCSpend${spend}`);
    }

    const { width } = (await plot.boundingBox()) ?? { width: 0 };
    const bar = (ago: number): object => ({ position: { x: (width * (29.5 - ago)) / 30, y: 50 } });
    await plot.hover(bar(2));
    await expect(tip).toContainText("$2.00");
    await page.mouse.down();
    await plot.hover(bar(1));
    await page.mouse.up();
    await expect(page).toHaveURL(`/usage?meter=usd&from=${day(2)}T00:00:00Z&to=${day(0)}T00:00:00Z`);
    await expect(card(page, "History")).toContainText("$6.00");
  });
});

test("a chart has a line at the limit", async ({ page, weir }) => {
  await weir.burst({ client: "acme" }, 25);
  await open(page, "/clients/acme?range=1h");
  await expect(card(page, "History")).toContainText("Limit “minute”, per key: 20");
  await expect(page.locator(".plot .limit")).toHaveCount(1);
});

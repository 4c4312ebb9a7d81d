import { serve } from "../support/serve.ts";
import { test as base, button, dialog, expect, expectAccessible, open, row } from "../support/test.ts";

/** With a stand-in for GitHub that signs everyone in as one user. */
const test = base.extend({
  // biome-ignore lint/correctness/noEmptyPattern: Playwright reads a fixture's needs from this pattern
  env: async ({}, use) => {
    const gitHub = await serve((request, response) => {
      const query = new URL(request.url ?? "", "http://127.0.0.1").searchParams;
      if (query.has("redirect_uri")) {
        response.writeHead(302, { location: `${query.get("redirect_uri")}?code=1&state=${query.get("state")}` }).end();
      } else {
        const answer = request.method === "POST" ? { access_token: "granted" } : { id: 7, login: "octo" };
        response.writeHead(200, { "content-type": "application/json" }).end(JSON.stringify(answer));
      }
    });
    await use({ WEIR_GITHUB_URL: gitHub, WEIR_GITHUB_CLIENT_ID: "app", WEIR_GITHUB_CLIENT_SECRET: "its-secret" });
  },
});

test("a GitHub user's uplift tokens are revoked, one or all", async ({ page, request, weir }) => {
  await open(page, "/settings/uplift");
  await expect(page.getByText(`${weir.url}/auth/github`)).toBeVisible();
  const keys: unknown[] = [];
  while (keys.length < 3) keys.push((await (await request.get("/auth/github")).text()).match(/eyJ[\w.-]+/)?.[0]);
  const uplifted = async () => {
    const decisions = await weir.check(keys.map((key) => ({ key, ip: "203.0.113.7" })));
    return decisions.filter(({ tier }: { tier: string }) => tier === "read-uplift").length;
  };
  await expect(row(page, "octo")).toHaveCount(3);
  expect(await uplifted()).toBe(3);

  const one = await dialog(row(page, "Expires").first(), "Revoke");
  await expectAccessible(page);
  await button(one, "Revoke this token").click();
  await expect(row(page, "Expires")).toHaveCount(2);
  expect(await uplifted()).toBe(2);
  await button(await dialog(row(page, "Expires").first(), "Revoke"), "Revoke all of theirs").click();
  await expect(row(page, "Expires")).toHaveCount(0);
  expect(await uplifted()).toBe(0);
});

test("a GitHub user's lift covers them, and not their network", async ({ page, request, weir }) => {
  const user = { key: (await (await request.get("/auth/github")).text()).match(/eyJ[\w.-]+/)?.[0], ip: "203.0.113.7" };
  await weir.check(user);
  await open(page, "/clients/github:7");
  await page.getByRole("link", { name: "Lift", exact: true }).click();
  await button(page, "Grant the lift").click();
  await expect(page.getByRole("heading", { level: 1 })).toHaveText("github:7");
  expect(await weir.check(user)).toHaveProperty("lift");
  expect(await weir.check({ ip: user.ip })).not.toHaveProperty("lift");
});

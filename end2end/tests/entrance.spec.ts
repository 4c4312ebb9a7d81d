import {
  ADMIN,
  button,
  expect,
  expectAccessible,
  expectPulse,
  open,
  setUp,
  signIn,
  stat,
  test,
} from "../support/test.ts";

test.describe("before set-up", () => {
  test.use({ signedIn: false });

  test("the link works once, and asks for the service's budget", async ({ page, weir }) => {
    await open(page, "/clients");
    await expect(page.getByRole("heading")).toHaveText("Weir is not set up yet");
    const link = await weir.setupLink();
    await open(page, link);
    await signIn(page, "short");
    await expect(page.getByLabel("Password")).toHaveAccessibleDescription(/must be 12 characters or more/);
    await expectAccessible(page);

    await setUp(page, link);
    await expect(stat(page, "Spend today").locator("..")).toContainText("of $250.00");
    await page.goto(link);
    await expect(page.getByText("This link has been used")).toBeVisible();
  });
});

test("a stranger signs in and lands where the link led, never on another site", async ({ context, weir, visitor }) => {
  await context.clearCookies();
  const page = await visitor();
  await open(page, "/usage?meter=usd&range=1h");
  await signIn(page, "not the password at all");
  await expect(page.getByRole("alert")).toHaveText("The name or password is wrong.");
  await expectAccessible(page);
  await signIn(page);
  await expect(page).toHaveURL("/usage?meter=usd&range=1h");

  await page.goto("/sign-in?next=//127.0.0.1:1/");
  await signIn(page);
  await expect(page).toHaveURL(`${weir.url}///127.0.0.1:1/`);
});

test("a form sent before the WASM has loaded waits for it", async ({ context, page }) => {
  await context.clearCookies();
  let release = (): void => {};
  const held = new Promise<void>((resolve) => {
    release = resolve;
  });
  await page.route("**/*.wasm", (route) => held.then(() => route.continue()));
  await page.goto("/sign-in", { waitUntil: "domcontentloaded" });
  await signIn(page);
  await expect(page.locator("html")).not.toHaveAttribute("data-ready");
  release();
  await expect(page.getByRole("heading", { level: 1 })).toHaveText("Live");
});

test("an invited operator chooses a password", async ({ weir, visitor }) => {
  const { url } = await weir.api("POST /v1/operators", { name: "on-call", role: "operator" });
  const page = await visitor();
  await open(page, url);
  await expectAccessible(page);
  await page.getByLabel("Password").fill(ADMIN.password);
  await button(page, "Save and sign in").click();
  await button(page, "Account").click();
  await expect(page.getByText("Signed in as on-call")).toBeVisible();
});

test("signing out in one tab, or being removed, ends the stream in another", async ({
  context,
  page,
  weir,
  visitor,
}) => {
  await open(page, "/clients");
  const [watching, viewer] = [await context.newPage(), await visitor("viewer")];
  for (const each of [watching, viewer]) {
    await each.goto("/");
    await expectPulse(each, "live");
  }
  await button(page, "Account").click();
  await button(page, "Sign out").click();
  await expect(watching).toHaveURL("/sign-in");
  const operators = await weir.api("GET /v1/operators");
  await weir.api(`DELETE /v1/operators/${operators.find(({ role }: { role: string }) => role === "viewer").id}`);
  await expect(viewer).toHaveURL("/sign-in");
});

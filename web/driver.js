// Lets the system tests call Playwright: a line of JSON in for each call, and one out for its result.
// usage: node driver.js CHROMIUM
import { argv, stdin, stdout } from "node:process";
import { createInterface } from "node:readline";
import { chromium } from "playwright-core";

const browser = await chromium.launch({
  executablePath: argv[2],
  args: [
    "--disable-gpu",
    "--disable-quic",
    "--no-proxy-server",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1, EXCLUDE localhost",
  ],
});

// A page that notes what no test may cause: exceptions, dialogs, breaches of policy, foreign requests.
async function openPage(options, timeout) {
  const page = await browser.newPage(options);

  page.setDefaultTimeout(timeout);
  page.faults = [];
  page.requested = [];
  page.on("pageerror", (error) => page.faults.push(error.stack));
  page.on("dialog", (dialog) => page.faults.push(`dialog: ${dialog.message()}`) && dialog.dismiss());
  page.on("console", (line) => /Security Policy|Trusted/.test(line.text()) && page.faults.push(line.text()));
  page.on("request", (request) => {
    page.requested.push(request.url());
    if (!/^(file:|blob:|data:|https?:\/\/(127\.0\.0\.1|localhost):)/.test(request.url()))
      page.faults.push(`request: ${request.url()}`);
  });
  page.download = async (selector, path) => {
    const [download] = await Promise.all([page.waitForEvent("download"), page.click(selector)]);

    await download.saveAs(path);
    return download.suggestedFilename();
  };
  return page;
}

// Playwright's objects stay here, and the test gets their numbers.
const objects = [{ openPage }];

function describe(result) {
  if (Array.isArray(result)) return { items: result.map(describe) };
  if (typeof result !== "object" || result === null || Object.getPrototypeOf(result) === Object.prototype)
    return { value: result ?? null };
  return { object: objects.push(result) - 1 };
}

async function call({ object, path, args }) {
  const owner = path.slice(0, -1).reduce((outer, name) => outer[name], objects[object]);
  const member = owner[path.at(-1)];

  if (member === undefined) throw new Error(`there is no ${path.join(".")}`);
  return describe(typeof member === "function" ? await member.apply(owner, args) : member);
}

for await (const line of createInterface({ input: stdin })) {
  const answer = await call(JSON.parse(line)).catch((error) => ({ error: error.message }));

  stdout.write(`${JSON.stringify(answer)}\n`);
}
await browser.close();

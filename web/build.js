// Bundles the page and report.html's frame, each as one document, and writes them as C for bundle-*.c.
// usage: node build.js FOLDER
import { Buffer } from "node:buffer";
import { createHash } from "node:crypto";
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { argv } from "node:process";
import { fileURLToPath, URL } from "node:url";
import { buildSync } from "esbuild";

const here = fileURLToPath(new URL(".", import.meta.url));
const ICON =
  "data:image/svg+xml,%3Csvg xmlns='http://www.w3.org/2000/svg' viewBox='0 0 16 16'%3E" +
  "%3Cpath d='M1 3h9M1 8h14M1 13h6' stroke='%232b7fc4' stroke-width='3.4'/%3E%3C/svg%3E";

function findingKinds() {
  const list = readFileSync(join(here, "../lib/analysis/finding-list.h"), "utf8");

  return [...list.matchAll(/^FINDING\(\w+, "(\w+)"/gm)].map(([, kind]) => kind).sort();
}

function bundle(entry) {
  const { outputFiles } = buildSync({
    absWorkingDir: here,
    entryPoints: [entry],
    bundle: true,
    define: { FINDING_KINDS: JSON.stringify(findingKinds()) },
    minify: true,
    target: ["es2022", "chrome102", "firefox102", "safari16"],
    outdir: "unwritten",
    write: false,
  });
  const text = (suffix) => outputFiles.find((file) => file.path.endsWith(suffix))?.text ?? "";
  const licence = readFileSync(join(here, "node_modules/uplot/LICENSE"), "utf8");
  const script = `/* This holds uPlot.\n${licence}*/\n${text(".js")}`;

  if (/<!--|<\/script/i.test(script)) throw new Error(`${entry} holds text that would end its <script>`);
  return { script, style: text(".css") };
}

// Only this very script and style may run. A document from `connect` 'none' reaches no server.
function frame(entry, connect) {
  const { script, style } = bundle(entry);
  const hash = (text) => `'sha256-${createHash("sha256").update(text).digest("base64")}'`;
  const policy =
    `default-src 'none'; script-src ${hash(script)}; style-src ${hash(style)}; img-src data:; ` +
    `connect-src ${connect}; base-uri 'none'; form-action 'none'; require-trusted-types-for 'script'`;
  const head = `<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="${policy}">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>rankmon</title>
<link rel="icon" href="${ICON}">
<style>${style}</style>
<body>
<noscript>This page needs JavaScript. The rankmon command shows the same in a terminal.</noscript>
`;
  return { policy, head, tail: `<script>${script}</script>\n</html>\n` };
}

function writeStrings(file, strings) {
  const escape = (byte) => `\\${byte.charCodeAt(0).toString(8).padStart(3, "0")}`;
  const literal = (text) =>
    Buffer.from(text)
      .toString("latin1")
      .replace(/[^]{1,90}/g, (line) => `\n"${line.replace(/[^ -~]|["\\?]/g, escape)}"`);
  const lines = Object.entries(strings).map(([name, text]) => `const char ${name}[] =${literal(text)};\n`);

  writeFileSync(join(argv[2], file), `/* Made by web/build.js. */\n${lines.join("")}`);
}

const page = frame("src/page.ts", "'self'");
const report = frame("src/job/report.ts", "'none'");

writeStrings("page.inc", {
  web_page: page.head + page.tail,
  web_page_policy: `${page.policy}; frame-ancestors 'none'`,
});
writeStrings("report.inc", {
  web_report_head: `${report.head}<script type="application/json" id="data">`,
  web_report_tail: `</script>\n${report.tail}`,
});

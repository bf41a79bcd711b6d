// Bundles each page into one HTML file, and writes them all as C arrays.
// Usage: node build.mjs FOLDER, where FOLDER holds node_modules and receives the output.
import { createHash } from "node:crypto";
import { readFileSync, writeFileSync } from "node:fs";
import { createRequire } from "node:module";
import { dirname, join, resolve } from "node:path";
import { fileURLToPath } from "node:url";

// Each is a folder of src with an index.html and a main.ts. viewer.h declares viewer_NAME(),
// and viewer_NAME_policy() for a page that is served.
const PAGES = ["page", "app"];

const sources = join(dirname(fileURLToPath(import.meta.url)), "src");
const output = resolve(process.argv[2] ?? ".");
const esbuild = createRequire(join(output, "package.json"))("esbuild");

const digest = (text) => `'sha256-${createHash("sha256").update(text).digest("base64")}'`;

// Every page that a user passes on holds these packages, so it must hold their licences too.
function licences(inputs) {
  const packagesByText = new Map();
  const folders = inputs.map((path) => /^.*node_modules\/[^/]+/.exec(path)?.[0]).filter(Boolean);
  for (const folder of [...new Set(folders)].sort()) {
    const text = readFileSync(join(folder, "LICENSE"), "utf8").replace(/\s+/g, " ").replaceAll("--", "-");
    packagesByText.set(text, [...(packagesByText.get(text) ?? []), folder.split("/").at(-1)]);
  }
  return [...packagesByText].map(([text, names]) => `<!-- ${names.join(", ")}: ${text} -->`).join("\n");
}

function bundle(name) {
  const { outputFiles, metafile } = esbuild.buildSync({
    entryPoints: [join(sources, name, "main.ts")],
    nodePaths: [join(output, "node_modules")],
    outdir: output,
    target: "es2022",
    bundle: true,
    minify: true,
    metafile: true,
    write: false,
  });
  const file = (ending) => outputFiles.find(({ path }) => path.endsWith(ending)).text;
  const [script, style] = [file(".js"), file(".css")];
  const parts = {
    policy: `script-src ${digest(script)}; style-src ${digest(style)}`,
    style: `<style>${style}</style>`,
    script: `<script>${script}</script>`,
    licences: licences(Object.keys(metafile.inputs)),
  };
  const html = readFileSync(join(sources, name, "index.html"), "utf8");
  const marks = /(?:<!-- )?@(policy|style|script|licences)@(?: -->)?/g;
  return { html: html.replace(marks, (_, part) => parts[part]), policy: parts.policy };
}

function embed(name) {
  const { html, policy } = bundle(name);
  const bytes = Buffer.from(html).join(",");
  const served = name === "app" ? `const char *viewer_${name}_policy(void) { return "${policy}"; }\n` : "";
  return `${served}struct slice viewer_${name}(void) {
static const uint8_t bytes[] = {\n${bytes.replace(/(.{100}\d*,)/g, "$1\n")}};
return slice_from(bytes, sizeof bytes);\n}\n`;
}

writeFileSync(join(output, "pages.c"), `#include "viewer/viewer.h"\n${PAGES.map(embed).join("")}`);

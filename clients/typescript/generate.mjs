// Writes src/protocol.ts from the published JSON Schema. With --check, fails if it is out of date.
import { existsSync, readFileSync, writeFileSync } from "node:fs";

const SCALARS = { string: "string", integer: "number", number: "number", boolean: "boolean", null: "null" };

const identifier = (name) => name.split("/").at(-1).replace(/\W/g, "_");
const key = (name) => (/^[a-z_]\w*$/i.test(name) ? name : JSON.stringify(name));
const union = (types) => [...new Set(types)].join(" | ");
const comment = ({ description }, indent = "") =>
  description ? `${indent}/** ${description.replace(/\s+/g, " ").replaceAll("*/", "*\\/")} */\n` : "";

function type(schema) {
  const choices = schema.anyOf ?? schema.oneOf;
  if (schema.$ref) return identifier(schema.$ref);
  if (choices) return union(choices.map(type));
  if (schema.enum || "const" in schema) return union((schema.enum ?? [schema.const]).map((v) => JSON.stringify(v)));
  if (schema.type === "array") return `Array<${type(schema.items || {})}>`;
  if (schema.type !== "object") return SCALARS[schema.type] ?? "unknown";
  if (!schema.properties) return `{ [key: string]: ${type(schema.additionalProperties || {})} }`;
  const members = Object.entries(schema.properties).map(
    ([name, each]) => `${comment(each, "  ")}  ${key(name)}${schema.required?.includes(name) ? "" : "?"}: ${type(each)};\n`,
  );
  return members.length ? `{\n${members.join("")}}` : "{ [key: string]: never }";
}

function table(name, entries) {
  const rows = Object.entries(entries).map(([method, entry]) => {
    const result = entry.result ? `; result: ${type(entry.result)}` : "";
    return `${comment(entry, "  ")}  ${key(method)}: { params: ${type(entry.params)}${result} };\n`;
  });
  return `export interface ${name} {\n${rows.join("")}}\n`;
}

const schema = JSON.parse(readFileSync(new URL("../../docs/schema.json", import.meta.url), "utf8"));
const target = new URL("src/protocol.ts", import.meta.url);
const text = [
  "// Generated from docs/schema.json by clients/typescript/generate.mjs. Do not edit.\n",
  table("Methods", schema.methods),
  table("Notifications", schema.notifications),
  ...Object.keys(schema.$defs)
    .sort()
    .map((name) => `${comment(schema.$defs[name])}export type ${identifier(name)} = ${type(schema.$defs[name])};\n`),
].join("\n");

if (!process.argv.includes("--check")) {
  writeFileSync(target, text);
} else if (!existsSync(target) || readFileSync(target, "utf8") !== text) {
  console.error("clients/typescript/src/protocol.ts is out of date. Run: npm run generate");
  process.exitCode = 1;
}

// Keeps Node from taking a withheld database address out of an env file, as sitecustomize.py does for Python.
// The variables are checked each time that `process.env` is used. A Proxy would see each write, but can't be cloned.
"use strict";

const { names = "", ...standIns } = JSON.parse(process.env.WARDEN_STAND_INS || "{}");
const watched = names.split("=").filter(Boolean);
const { createHash } = require("crypto");
let env = process.env;

// sh, make or --env-file may have loaded the file already. A host or a name alone may be the plan's own, so those stay.
const checked = new Map(watched.map((name) => [name, env[name]]).filter(([, value]) => !String(value).includes("://")));

function screened() {
  for (const name of watched) {
    const value = Object(env)[name];
    if (value === checked.get(name)) continue;
    const digest = createHash("sha256").update(`${name}=${value}`).digest("hex");
    if (digest in standIns) Reflect.set(env, name, standIns[digest]);
    checked.set(name, Object(env)[name]);
  }
  return env;
}

function replace(value) {
  if (this === process) env = value;
  else Object.defineProperty(this, "env", { value, writable: true, enumerable: true, configurable: true });
}

// `import { env } from "node:process"` never goes through `process.env`, so the variables are also checked after each
// call that loads a file.
function screenAfter(owner, names) {
  for (const name of names.filter((each) => typeof Object(owner)[each] === "function")) {
    const apply = (...call) => [Reflect.apply(...call), screened()][0];
    Reflect.set(owner, name, new Proxy(owner[name], { apply }));
  }
}

if (watched.length) {
  const modules = require("module").prototype;
  const { load } = modules;
  modules.load = function (file, ...rest) {
    const result = load.call(this, file, ...rest);
    if (/node_modules[\\/]@?dotenv/.test(file)) screenAfter(this.exports, ["config", "populate", "expand"]);
    return result;
  };
  screenAfter(process, ["loadEnvFile"]);
}

screened();
Object.defineProperty(process, "env", { get: screened, set: replace, enumerable: true, configurable: true });

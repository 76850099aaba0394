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

screened();
Object.defineProperty(process, "env", { get: screened, set: replace, enumerable: true, configurable: true });

// Keeps Node from taking a withheld database address out of an env file, as sitecustomize.py does for Python.
"use strict";

const { createHash } = require("crypto");

const real = process.env;
const standIns = JSON.parse(real.WARDEN_STAND_INS || "{}");

function store(name, value) {
  const digest = createHash("sha256").update(`${String(name)}=${value}`).digest("hex");
  real[name] = digest in standIns ? standIns[digest] : value;
  return true;
}

// sh, make or --env-file may have loaded the file already. A host or a port alone may be the plan's own, so those stay.
for (const [name, value] of Object.entries(real)) if (value.includes("://")) store(name, value);
process.env = new Proxy(real, { set: (_, name, value) => store(name, value) });

// Applies the rule in _warden_sessions.py to Node. It edits the packet that starts a session, so it serves every driver
// that is written in JavaScript, however that was loaded or bundled.
"use strict";

const fs = require("fs");
const net = require("net");

const SETTING = "default_transaction_read_only";
const stated = process.env.WARDEN_WRITABLE;
const targets = new WeakMap();

function message(head, body) {
  const length = Buffer.alloc(4);
  length.writeInt32BE(body.length + 4);
  return Buffer.concat([Buffer.from(head), length, body]);
}

function isStartup(data) {
  if (!(data instanceof Uint8Array) || data.length < 15 || data[4] !== 0 || data[5] !== 3) return false;
  const packet = Buffer.from(data);
  return packet.readInt32BE(0) === packet.length && packet.includes("user\0", 8) && packet.at(-1) === 0;
}

function serverOf(socket) {
  const { path, host, port } = targets.get(socket) ?? targets.get(socket._parent) ?? {};
  if (path) return path.replace("/.s.PGSQL.", ":");
  return port ? `${host || "localhost"}:${port}` : `${socket.remoteAddress}:${socket.remotePort}`;
}

// Once the session is ready, and before the driver hears of it, lets it write if the run created its server.
function releaseIfNew(socket, rule) {
  const { push } = socket;
  const condition = rule.is_new_server + (Date.now() / 1000 - rule.began);
  let [unread, hasAsked] = [Buffer.alloc(0), false];
  socket.push = (data) => {
    if (!data) return push.call(socket, data);
    unread = Buffer.concat([unread, data]);
    while (unread.length >= 5 && unread.length > unread.readInt32BE(1)) {
      const kind = String.fromCharCode(unread[0]);
      if (kind === "Z" && hasAsked) {
        socket.push = push;
        return socket.push(unread);
      }
      const answer = unread.subarray(0, unread.readInt32BE(1) + 1);
      unread = unread.subarray(answer.length);
      if (kind === "Z") {
        hasAsked = true;
        socket.write(message("Q", Buffer.from(`select set_config('${SETTING}', 'off', false) ${condition}\0`)));
      } else if (!hasAsked) push.call(socket, answer);
    }
    return true;
  };
}

function guarded(socket, packet) {
  const rule = JSON.parse(stated);
  const words = packet.toString("utf8", 8, packet.length - 2).split("\0");
  const asked = Object.fromEntries(words.flatMap((word, index) => (index % 2 ? [] : [[word, words[index + 1]]])));
  if ((process.env.PGOPTIONS ?? "").includes(`-c ${SETTING}=off`)) delete rule.settings[SETTING];
  const options = Object.entries(rule.settings).map(([name, value]) => `-c ${name}=${value}`);
  options.push((asked.options ?? "").replaceAll(`--${SETTING}=on`, ""));
  const place = `${serverOf(socket)}/${asked.database || asked.user}`;
  if (!new RegExp(`^(?:${rule.free})$`).test(`${asked.user}@${place}`)) {
    options.push(`-c ${SETTING}=on`);
    delete asked[SETTING];
    if (!rule.settings[SETTING]) releaseIfNew(socket, rule);
    if (fs.existsSync(rule.folder)) fs.appendFileSync(`${rule.folder}/held`, `${place}\n`);
  }
  asked.options = options.join(" ").trim();
  if (!asked.options) delete asked.options; // a pooler may refuse even an empty one
  return message("", Buffer.concat([packet.subarray(4, 8), Buffer.from(`${Object.entries(asked).flat().join("\0")}\0\0`)]));
}

if (stated) {
  const { connect, write } = net.Socket.prototype;
  net.Socket.prototype.connect = function (...call) {
    const [first, host] = Array.isArray(call[0]) ? call[0] : call;
    const byPort = { port: first, host: typeof host === "string" ? host : "" };
    targets.set(this, typeof first === "object" ? first : Number(first) >= 0 ? byPort : { path: first });
    return connect.apply(this, call);
  };
  net.Socket.prototype.write = function (data, ...rest) {
    return write.call(this, isStartup(data) ? guarded(this, Buffer.from(data)) : data, ...rest);
  };
}
if (process.env.WARDEN_STAND_INS) require("./screen.cjs");

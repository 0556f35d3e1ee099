// Runs the page's own scripts, each tab in a context of its own. Time and the network are up to whoever drives it.
// A line of JSON comes in with a command, and one goes out with what the tabs did.

import { readFileSync } from "node:fs";
import { createInterface } from "node:readline";
import vm from "node:vm";

const SCRIPTS = process.argv[2];
const STEPS = ["machine", "scale", "timing"];
let now, timers, tabs, storages, inFlight, requestCount;
let sent = [];
let finished = [];

// As in a browser, the keys are the object's own properties.
class Storage {
  getItem(key) {
    return Object.hasOwn(this, key) ? this[key] : null;
  }
  setItem(key, value) {
    this[key] = String(value);
  }
  removeItem(key) {
    delete this[key];
  }
}

const settle = () => new Promise(setImmediate);

function globalsOf(tab, token) {
  const setTimeout = (wake, ms) => timers.push({ at: now + ms, wake, tab });
  const fetch = (url, { method = "GET", headers, body, signal }) =>
    new Promise((resolve, reject) => {
      const number = ++requestCount;
      inFlight.set(number, { resolve, reject, tab });
      sent.push({ number, tab: tab.name, url, method, headers, body });
      setTimeout(() => reject(new Error("timed out")), signal.ms);
    });
  return {
    ...{ URLSearchParams, EventTarget, Event, CustomEvent, FormData: class {}, setTimeout, fetch },
    AbortSignal: { timeout: (ms) => ({ ms }) },
    Date: { now: () => now },
    crypto: { getRandomValues: (numbers) => numbers.fill(tab.phone) },
    document: { documentElement: { dataset: { robot: "robot" } } },
    localStorage: (storages[tab.phone] ??= new Storage()),
    location: { search: `?token=${token}` },
  };
}

async function load(context, source) {
  const modules = {};
  const moduleAt = (path) =>
    (modules[path] ??= new vm.SourceTextModule(readFileSync(`${SCRIPTS}/${path}`, "utf8"), { context }));
  const root = new vm.SourceTextModule(source, { context });
  await root.link(moduleAt);
  await root.evaluate();
  return root.namespace;
}

const commands = {
  reset() {
    [now, timers, tabs, storages, inFlight, requestCount] = [1.8e12, [], {}, {}, new Map(), 0];
  },
  // A tab of that name that was open is closed, as by a reload.
  async open({ name, phone, token }) {
    if (tabs[name]) tabs[name].isClosed = true;
    const tab = (tabs[name] = { name, phone });
    const context = vm.createContext(globalsOf(tab, token));
    const page = await load(context, 'export * from "./outbox.js"; export * from "./steps.js";');
    Object.assign(tab, { outbox: page.outbox, steps: new page.Steps([]) });
  },
  stroke: ({ name, fields }) => tabs[name].outbox.add("stroke", fields),
  undo: ({ name, photo }) => tabs[name].outbox.undo(photo),
  type: ({ name, step }) => tabs[name].steps.noteTyping(step, "", "field"),
  load({ name }) {
    tabs[name].steps.load("").catch(() => {});
  },
  save({ name, save, step, fields }) {
    const { steps } = tabs[name];
    steps.send(step, "", step, fields).then((answer) => {
      finished.push({ save, isSaved: Boolean(answer) });
      steps.load("").catch(() => {});
    });
  },
  // Without a status, the connection is broken. Without a body, the answer is cut off.
  answer({ number, status, body }) {
    const { resolve, reject, tab } = inFlight.get(number);
    if (tab.isClosed) return;
    if (status) resolve({ status, ok: status === 200, json: async () => JSON.parse(body ?? "{") });
    else reject(new Error("no connection"));
  },
  wait({ ms }) {
    now += ms;
    const due = timers.filter((timer) => timer.at <= now && !timer.tab.isClosed);
    timers = timers.filter((timer) => timer.at > now);
    for (const timer of due) timer.wake();
  },
};

const screenOf = ({ outbox, steps }) => ({
  waiting: outbox.count,
  ticks: STEPS.filter((step) => steps.look(step, "") === "done"),
  rig: steps.rig && { machine: steps.rig.camera.height_m, scale: steps.rig.distance_m },
});

for await (const line of createInterface({ input: process.stdin })) {
  const { command, ...details } = JSON.parse(line);
  const result = await commands[command](details);
  await settle();
  const screens = Object.fromEntries(Object.entries(tabs).map(([name, tab]) => [name, screenOf(tab)]));
  console.log(JSON.stringify({ result: result ?? null, sent, finished, screens }));
  [sent, finished] = [[], []];
}

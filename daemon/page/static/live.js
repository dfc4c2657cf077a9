// All that the page knows of the cell, kept fresh by polling.

import { get, Refusal, sleep, SLOW } from "./api.js";

const PERIOD = 100; // ms
const RESTING_PERIOD = 500; // ms, while the tab is hidden or the daemon does not answer
const KEPT_TICKS = 1500;

export const live = {
  link: "connecting", // or online, offline, locked
  failure: null, // why it is not online
  status: null,
  posture: null,
  pose: null, // of the chosen tool in the chosen frame
  ticks: [], // [time, errors, tip]
  path: [], // of the tip, in the running job
  jobs: [],
  scene: null, // the cell as shapes
  cell: null, // and as names and numbers
  started: null,
  clockOffset: 0, // ms from the daemon's clock to the browser's
  polls: 0, // that have begun
};

export const chosen = { tool: "", frame: "" }; // empty for the flange and the base

const watchers = [];
const fetchedFor = {};

export const watch = (watcher) => watchers.push(watcher);

export function changed() {
  for (const watcher of watchers) {
    try {
      watcher();
    } catch (error) {
      reportError(error); // one broken screen must not freeze the state and the buttons
    }
  }
}

// Fetches beside the polls, so that a slow answer does not make the daemon seem silent.
async function refresh(name, version, fetch) {
  const key = JSON.stringify([live.started, version]);
  if (fetchedFor[name] === key) return;
  fetchedFor[name] = key;
  try {
    const fetched = await fetch();
    if (fetchedFor[name] === key) Object.assign(live, fetched);
    changed();
  } catch {
    if (fetchedFor[name] === key) delete fetchedFor[name]; // the next poll tries again
  }
}

async function fetchCell() {
  const [scene, cell] = await Promise.all([get("page/scene", null, SLOW), get("cell", null, SLOW)]);
  return { scene, cell };
}

async function poll() {
  const { started, clock, status, posture, pose, ticks, motion } = await get("page/live", {
    after: live.ticks.at(-1)?.[0] ?? 0,
    ...chosen,
  });
  // After a restart nothing that was gathered holds, not even the time of the last tick.
  if (started !== live.started)
    Object.assign(live, { started, ticks: [], path: [], jobs: [], scene: null, cell: null });
  if (ticks.length) live.ticks = [...live.ticks, ...ticks].slice(-KEPT_TICKS);
  Object.assign(live, { link: "online", failure: null, status, posture, pose, clockOffset: Date.now() - 1000 * clock });

  if (posture) refresh("cell", status.cell_revision, fetchCell);
  refresh("path", motion, async () => ({ path: motion ? await get("page/path") : [] }));
  refresh("jobs", [status.job, status.last_job, status.queued, status.state], async () => ({
    jobs: await get("page/jobs"),
  }));
}

export async function keepPolling() {
  for (;;) {
    live.polls++;
    await poll().catch((failure) => {
      Object.assign(live, {
        link: failure instanceof Refusal && failure.status === 401 ? "locked" : "offline",
        failure,
      });
    });
    changed();
    await sleep(live.link === "online" && !document.hidden ? PERIOD : RESTING_PERIOD);
  }
}

// Buttons that move the robot only while they are held down. The daemon stops it unless it keeps hearing so.

import { get, post, Refusal, sleep } from "./api.js";
import { element, put } from "./dom.js";
import { changed, live, watch } from "./live.js";
import { isAboutState, tell, tellFailure } from "./notices.js";
import { openScreen } from "./tabs.js";

const RENEWAL_PERIOD = 100; // ms
const UNLOCKED_FOR = 120_000; // ms since the last use
const BRUSH = 150; // ms; a shorter touch, such as the start of a swipe, moves nothing

// In %, and one for each screen: all of the jog speed is a crawl, and all of a program's is not.
const speeds = { jog: 50, points: 10, programs: 10 };

const unlock = element("unlock");
let press = null; // a new object for each time that a button goes down
let lastUsed = 0;
let released = Promise.resolve();
const ownJobs = new Set();
let unansweredStarts = 0; // the status may name such a job before its id is known here

export const override = () => speeds[openScreen()];

function letGo() {
  if (!press) return;
  press.button.classList.remove("down");
  press = null;
  lastUsed = performance.now();
  // If this is lost, the lease ends the motion.
  released = post("manual/release", undefined, { keepalive: true }).catch(() => {});
}

function lock() {
  letGo();
  unlock.checked = false;
  changed();
}

async function startJob(order) {
  unansweredStarts++;
  try {
    const job = await post("manual", order);
    ownJobs.add(job.id);
    return job;
  } finally {
    unansweredStarts--;
  }
}

async function run(own, what, order) {
  await Promise.all([sleep(BRUSH), released]); // the release before could overtake the start, and void it
  // This gives a fresh stamp, and waits out the braking after the press before. It waits for nobody else's job.
  while (ownJobs.has((await get("status")).job) && press === own) await sleep(RENEWAL_PERIOD);
  if (press !== own) return;
  let job = await startJob(order);
  while (press === own && !job.outcome) {
    const pause = sleep(RENEWAL_PERIOD);
    job = await post(`manual/${encodeURIComponent(job.id)}/renew`);
    await pause;
  }
  if (press === own) tellEnd(what, job);
}

// A fault, and the refusal of a job for a flaw of its own, have their notices already.
function tellEnd(what, { outcome, error, notes }) {
  press.hint = outcome === "done" ? `${what} is done. Let go.` : "Let go.";
  if (outcome === "done" && notes.length) tell({ title: `${what} is done`, message: notes.join("; "), tone: "good" });
  if (outcome === "aborted" || (outcome === "refused" && isAboutState(error))) {
    tell({ title: `${what} has stopped`, ...error, tone: "warning" });
  }
}

function begin(button, what, order) {
  if (press || !unlock.checked || button.disabled) return;
  const own = (press = { button });
  button.classList.add("down");
  tell(null);
  run(own, what, { ...order, override: override() }).catch((error) => {
    if (press !== own) return;
    letGo();
    if (error instanceof Refusal) tellFailure(what, error);
    else tell({ title: `${what} has stopped`, message: "the daemon did not answer in time", tone: "bad" });
  });
}

// `order` gives the body for /manual, or null if it is not complete.
export function holdToRun(button, what, order) {
  const start = () => {
    const body = order();
    if (body) begin(button, what, body);
  };
  button.classList.add("hold-to-run");
  button.onpointerdown = (event) => {
    if (event.button !== 0) return;
    // A finger that slides off the button has let go, which a captured pointer would not tell.
    if (button.hasPointerCapture(event.pointerId)) button.releasePointerCapture(event.pointerId);
    start();
  };
  // While another mouse button stays down, the left one's release comes as a move.
  button.onpointermove = (event) => press?.button === button && event.button === 0 && !(event.buttons & 1) && letGo();
  button.onkeydown = (event) => [" ", "Enter"].includes(event.key) && !event.repeat && start();
  button.onpointerleave = button.onblur = () => press?.button === button && letGo();
  button.oncontextmenu = (event) => event.preventDefault();
  return button;
}

function obstacle() {
  const { link, cell, status } = live;
  if (link !== "online" || !cell) return "There is no link to the daemon.";
  if (!cell.allows_motion) return "The cell file does not allow motion from this page.";
  if (status.error) return status.state === "fault" ? "Reset the fault first." : "No job can start.";
  if (status.held_by.length) return `Held by ${status.held_by.join(", ")}.`;
  if (!status.job || ownJobs.has(status.job) || (status.manual && unansweredStarts)) return null;
  return status.manual ? "Someone else is moving the robot." : "Another job is running.";
}

for (const name of ["pointerup", "pointercancel", "keyup"]) addEventListener(name, letGo, true);
addEventListener("blur", letGo);
addEventListener("pagehide", lock);
addEventListener("hashchange", letGo);
document.addEventListener("visibilitychange", lock);
unlock.onchange = () => {
  letGo();
  lastUsed = performance.now();
  changed();
};
element("override").onchange = ({ target }) => {
  letGo();
  speeds[openScreen()] = Number(target.value);
  changed();
};

function showSpeed() {
  element("override").value = override();
}

addEventListener("hashchange", showSpeed);
showSpeed();

watch(() => {
  const reason = obstacle(),
    unused = !press && performance.now() - lastUsed > UNLOCKED_FOR;
  if (reason || unused || (press && !press.button.isConnected)) {
    letGo();
    unlock.checked = false;
  }
  unlock.disabled = Boolean(reason);
  document.body.classList.toggle("unlocked", unlock.checked);
  const hint = unlock.checked ? "The robot moves while you hold a blue button." : "Unlock, then hold a button to move.";
  put(element("motion-hint"), reason ?? press?.hint ?? hint);
});

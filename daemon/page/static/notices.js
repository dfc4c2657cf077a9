// Notices, each shown for as long as its cause stands. They have a place of their own, which never scrolls away.

import { Refusal } from "./api.js";
import { element, make, show } from "./dom.js";
import { changed, live, watch } from "./live.js";
import { capital, codeText, jobName, sentence, timeOfDay } from "./wording.js";

let answer = null; // to the last thing that was asked for on this page
let closedJob = null,
  revision = null;

const situation = ({ status: s, link } = live) =>
  JSON.stringify([link, s?.state, s?.held_by, s?.error?.code, s?.job, s?.cell_revision]);

// By default it stands until the cell's situation changes from what the first poll after it finds.
export function tell(notice, stands) {
  let found = null;
  const unchanged = () => (found ??= situation()) === situation();
  answer = notice && { notice, stands: stands ?? unchanged, judgedAfter: live.polls + 1 };
  changed();
}

export function tellFailure(what, error, stands) {
  if (error instanceof Refusal)
    return tell({ title: `${what} was refused`, ...error.problem, tone: "warning" }, stands);
  const remedy = "The state shows whether it has arrived. If the robot must stop, use the emergency stop.";
  tell({ title: `${what} got no answer`, remedy, tone: "bad" });
}

// Runs a request for a button, and gives its answer or else tells why there is none.
export async function attempt(what, button, request) {
  tell(null);
  button.disabled = true;
  try {
    return await request();
  } catch (error) {
    tellFailure(what, error);
    return null;
  } finally {
    button.disabled = false;
  }
}

// Such a cause may be gone a moment later, and the status tells of it for as long as it lasts.
export const isAboutState = ({ code, name }) => code >= 300 && !["INTERNAL", "STORAGE_FAILED"].includes(name);

// The last refused job, until another is taken or the cell is reloaded.
// Those that its refusal aborted never had a duration.
function refusedJob() {
  const job = live.jobs.find(({ outcome, duration }) => outcome !== "aborted" || duration != null);
  const isNews = job?.outcome === "refused" && job.id !== closedJob && job.received >= live.started;
  return isNews && !isAboutState(job.error) ? job : null;
}

function standing() {
  if (live.link === "offline") {
    const title = live.failure instanceof Refusal ? "The daemon turns this page away" : "The daemon does not answer";
    const remedy = "What this page shows is old; the robot may be moving.";
    return [{ title, message: live.failure.problem?.message, remedy, tone: "bad" }];
  }
  if (live.link !== "online") return [];
  const { state, error } = live.status,
    job = refusedJob();
  return [
    error && {
      title: state === "fault" ? "Fault" : "No job can start",
      ...error,
      tone: state === "fault" ? "bad" : "warning",
    },
    job && {
      title: `${capital(jobName(job.id, live.jobs))} was refused at ${timeOfDay(job.received)}`,
      ...job.error,
      tone: "warning",
      closes: job.id,
    },
  ];
}

const current = () => [answer && { ...answer.notice, closes: true }, ...standing()].filter(Boolean);

// Where a refusal that is on show would hit.
export const shownHit = () => current().find((notice) => notice.hit)?.hit;

function close({ closes }) {
  if (closes === true) answer = null;
  else closedJob = closes;
  changed();
}

const build = (notice) =>
  make(
    "div",
    { className: `notice ${notice.tone}` },
    notice.closes && make("button", { className: "close", ariaLabel: "Close", onclick: () => close(notice) }, "×"),
    make("strong", {}, notice.title),
    " ",
    notice.code && make("small", {}, codeText(notice)),
    notice.message && make("p", {}, sentence(notice.message)),
    notice.remedy && make("p", { className: "remedy" }, notice.remedy),
  );

watch(() => {
  if (revision && revision !== live.status.cell_revision) closedJob = refusedJob()?.id ?? closedJob;
  revision = live.status?.cell_revision;
  if (answer && live.polls > answer.judgedAfter && !answer.stands()) answer = null;
  show(element("notices"), current(), (notices) => notices.map(build));
});

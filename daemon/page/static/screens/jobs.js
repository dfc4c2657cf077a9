// The latest jobs, each with its outcome, the cause if it failed, and a link to its report.

import { element, make, show } from "../dom.js";
import { live } from "../live.js";
import { watchScreen } from "../tabs.js";
import { codeText, dateAndTime, fixed, sentence } from "../wording.js";

// With an opener, the new tab starts with this one's token.
const reportLink = ({ id }) =>
  make("a", { href: `report?${new URLSearchParams({ job: id })}`, target: "_blank", rel: "opener" }, id);

function worstError({ peak_following_error: peaks }) {
  const joint = peaks?.indexOf(Math.max(...peaks)),
    { joint_names: names, joint_units: units } = live.status;
  return peaks?.length === names.length && `following error ${fixed(peaks[joint])} ${units[joint]} on ${names[joint]}`;
}

function entry(job) {
  const { outcome, error, duration } = job,
    needsRemedy = error && outcome !== "aborted";
  const figures = [
    job.program && `program ${job.program}`,
    job.source,
    duration != null && `planned ${fixed(duration)} s`,
    job.override && `by hand at ${job.override} %`,
    worstError(job),
  ];
  return make(
    "li",
    {},
    make("time", { dateTime: job.received }, dateAndTime(job.received)),
    make("span", { className: `tag ${outcome}` }, outcome ?? "open"),
    make(
      "div",
      {},
      make("b", {}, job.log ? reportLink(job) : job.id),
      " ",
      make("small", {}, figures.filter(Boolean).join(" · ")),
      error && make("p", {}, `${sentence(error.message)} `, needsRemedy && make("small", {}, codeText(error))),
      needsRemedy && make("p", { className: "remedy" }, error.remedy),
    ),
  );
}

watchScreen("jobs", () =>
  show(element("job-list"), live.jobs, (jobs) =>
    jobs.length ? jobs.map(entry) : [make("li", {}, "No job has come yet.")],
  ),
);

// The cell's history, newest first, in the daemon's own words.

import { get, SLOW } from "../api.js";
import { element, make } from "../dom.js";
import { watchScreen } from "../tabs.js";
import { codeText, dateAndTime } from "../wording.js";

const LISTED = 300;

const list = element("event-list");
let cursor = null,
  fetching = false,
  listsRoutine = null;

function entry({ time, kind, severity, text, job, move, error }) {
  const place = job && !kind.startsWith("job") && `job ${job}${move ? `, move ${move}` : ""}`;
  return make(
    "li",
    { className: `severity-${severity}` },
    make("time", { dateTime: time }, dateAndTime(time)),
    make(
      "div",
      {},
      `${text} `,
      make("small", {}, [error && codeText(error), place].filter(Boolean).join(" · ")),
      error && severity === "trouble" && make("p", { className: "remedy" }, error.remedy),
    ),
  );
}

watchScreen("events", async () => {
  if (fetching) return;
  const routine = element("routine").checked,
    after = cursor && routine === listsRoutine ? { after: cursor } : {};
  fetching = true;
  const answer = await get("events", { limit: LISTED, routine, ...after }, SLOW).catch(() => null);
  fetching = false;
  if (!answer) return; // the header tells of a lost link
  [cursor, listsRoutine] = [answer.cursor, routine];
  if (!answer.continues) list.replaceChildren();
  list.prepend(...answer.events.map(entry).reverse());
  while (list.children.length > LISTED) list.lastChild.remove();
  element("older-events").hidden = list.children.length < LISTED;
});

// A link cannot carry the token, so this page fetches the report with it, and then becomes the report.

import { get, Refusal } from "./api.js";
import { element, put } from "./dom.js";
import { onLogin, showLogin } from "./login.js";
import { sentence } from "./wording.js";

const PATIENCE = 200_000; // ms, a little more than the daemon gives a report

async function open() {
  const job = new URLSearchParams(location.search).get("job");
  showLogin(null);
  put(element("progress"), `Building the report of ${job}…`);
  try {
    const report = await get(`page/reports/${encodeURIComponent(job)}`, null, { as: "text", patience: PATIENCE });
    document.open();
    document.write(report);
    document.close();
  } catch (error) {
    const locked = error.status === 401;
    showLogin(locked ? error : null);
    put(
      element("progress"),
      locked ? "" : error instanceof Refusal ? sentence(error.message) : "The daemon does not answer.",
    );
  }
}

onLogin(open);
open();

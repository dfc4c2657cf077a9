// The state, and the four orders.

import { post } from "./api.js";
import { element, put } from "./dom.js";
import { live, watch } from "./live.js";
import { tell, tellFailure } from "./notices.js";
import { activity } from "./wording.js";

const RESET_PATIENCE = 8000; // ms; a reset may wait for a new streamer

// These act at the first touch. A finger that slips, stays down or is not the only one on the glass makes no click.
const STOPS = ["hold", "abort"];

// For how long the refusal of an order stays true.
const REFUSAL_STANDS = {
  resume: () => live.status.held_by.some((cause) => cause !== "HTTP hold"),
  reset: () => live.status.state === "fault",
};

for (const button of document.querySelectorAll("[data-order]")) {
  const { order } = button.dataset;
  const send = () =>
    post(order, undefined, order === "reset" ? { patience: RESET_PATIENCE } : {}).then(
      () => tell(null),
      (error) => tellFailure(button.textContent, error, REFUSAL_STANDS[order]),
    );
  if (STOPS.includes(order)) {
    button.onpointerdown = send;
    button.onclick = (event) => event.detail || send(); // by the keyboard
  } else button.onclick = send;
}

watch(() => {
  const online = live.link === "online",
    state = online ? live.status.state : live.link;
  put(element("state"), state);
  element("state").className = state;
  put(element("activity"), online ? activity(live) : "");
  if (online) put(element("cell"), `${live.status.robot} on ${live.status.driver}`);
  if (document.title !== `${state} · motiond`) document.title = `${state} · motiond`;
  document.body.classList.toggle("stale", !online);
  document.body.classList.toggle("position-stale", online && live.status.stale);
});

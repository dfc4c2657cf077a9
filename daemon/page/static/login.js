// The form that asks for the cell's token, which is kept for this tab only.

import { token } from "./api.js";
import { element } from "./dom.js";

// `refusal` is the daemon's 401, or null. One that was given to an earlier token says nothing of the present one.
export function showLogin(refusal) {
  element("login").hidden = !refusal;
  element("wrong-token").hidden = !(refusal?.usedToken && refusal.usedToken === token());
}

export function onLogin(then) {
  element("login").onsubmit = (event) => {
    event.preventDefault();
    sessionStorage.setItem("token", element("token").value);
    element("token").value = "";
    then();
  };
}

// Shows the screen that the address names, so that a panel can be set to open on any of them.

import { element } from "./dom.js";
import { changed, live, watch } from "./live.js";

const tabs = [...element("tabs").querySelectorAll("a")];

export const openScreen = () => (tabs.find((tab) => tab.hash === location.hash) ?? tabs[0]).hash.slice(1);

// A screen that is not open costs nothing.
export const watchScreen = (name, watcher) => watch(() => openScreen() === name && live.status && watcher());

function showScreen() {
  const name = openScreen(),
    screen = element(`${name}-screen`);
  for (const tab of tabs) tab.ariaCurrent = tab.hash === `#${name}` ? "page" : null;
  for (const each of document.querySelectorAll(".screen")) each.hidden = each !== screen;
  document.body.classList.toggle("no-view", screen.classList.contains("wide"));
  element("motion").hidden = !screen.classList.contains("moves");
  element("screens").scrollTop = 0;
  changed();
  element(name === "status" ? "view" : "screens").scrollIntoView(); // on a phone, where the view comes first
}

addEventListener("hashchange", showScreen);
showScreen();

// The one tool and the one frame that the pose, the paths, jogging and teaching all refer to.

import { element, offer } from "./dom.js";
import { changed, chosen, live, watch } from "./live.js";

export const toolName = (tool = chosen.tool) => tool || "the flange";
export const frameName = (frame = chosen.frame) => frame || "the base frame";

// For a request, which leaves out what is not named.
export const toolAndFrame = () => ({ tool: chosen.tool || undefined, frame: chosen.frame || undefined });

const named = (table) => Object.keys(table).map((name) => [name, name]);

element("tool").onchange = element("frame").onchange = changed;

watch(() => {
  if (!live.scene) return;
  offer(element("tool"), [...named(live.scene.tools), ["", "flange"]]);
  offer(element("frame"), [["", "base"], ...named(live.scene.frames)]);
  Object.assign(chosen, { tool: element("tool").value, frame: element("frame").value });
});

// The form that stores where the robot stands as a point.

import { post, SLOW } from "../api.js";
import { element, put } from "../dom.js";
import { changed, chosen, live, watch } from "../live.js";
import { attempt } from "../notices.js";
import { frameName, toolAndFrame, toolName } from "../tool_and_frame.js";
import { poseText } from "../wording.js";
import { tellChange } from "./reload.js";

const name = () => element("point-name").value.trim();
const exists = () => Object.hasOwn(live.cell?.points ?? {}, name());

// A point that is taught again keeps its own tool and frame, where the flange or the base is chosen.
function reference() {
  const old = exists() ? live.cell.points[name()] : {};
  return `${toolName(chosen.tool || old.tool)} in ${frameName(chosen.frame || old.frame)}`;
}

element("point-name").oninput = changed;
element("teach").onsubmit = async (event) => {
  event.preventDefault();
  const of = reference(),
    order = { name: name(), ...toolAndFrame(), replace: exists() };
  const answer = await attempt("Teaching", element("teach-button"), () => post("teach", order, SLOW));
  if (!answer) return;
  tellChange(`Point ${answer.name} is stored`, `It is ${poseText(answer.point.pose)}, for ${of}.`, answer);
  element("point-name").value = ""; // or a second tap would replace it
};

watch(() => {
  const allowed = live.cell?.allows_teaching;
  element("teach").querySelector("fieldset").disabled = !allowed;
  put(element("teach-button"), exists() ? "Replace" : "Teach");
  element("teach-button").classList.toggle("caution", exists());
  put(
    element("teach-hint"),
    live.cell && !allowed
      ? "The cell file does not allow teaching from this page."
      : `Stores the present pose of ${reference()}.`,
  );
});

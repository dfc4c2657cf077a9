// Where the robot is, how well it follows, and its signals and zones.

import { element, put, showValues } from "../dom.js";
import { live } from "../live.js";
import { watchScreen } from "../tabs.js";
import { frameName, toolName } from "../tool_and_frame.js";
import { activity, fixed, POSE_NAMES, POSE_UNITS, sentence, zoneState } from "../wording.js";
import { showErrorPlot } from "./error_plot.js";

const LEVELS = { true: "on", false: "off", null: "unknown" };

const levels = (signals) => Object.entries(signals).map(([name, level]) => [name, LEVELS[level], LEVELS[level]]);

function showList(id, rows) {
  showValues(element(id), rows);
  element(id).parentNode.hidden = !rows.length;
}

watchScreen("status", () => {
  const { status, pose, scene } = live;
  put(element("whole-activity"), sentence(activity(live)));
  const isCutOff = element("activity").scrollHeight > element("activity").clientHeight;
  element("whole-activity").hidden = !isCutOff;
  showValues(
    element("joints"),
    status.joint_names.map((name, joint) => [name, fixed(status.joints?.[joint]), status.joint_units[joint]]),
  );
  put(element("pose-of"), `of ${toolName()} in ${frameName()}`);
  showValues(
    element("pose"),
    POSE_NAMES.map((name, axis) => [name, fixed(pose?.[axis]), POSE_UNITS[axis]]),
  );
  showErrorPlot();
  showList("inputs", levels(status.inputs));
  showList("outputs", levels(status.outputs));
  showList(
    "zones",
    (scene?.zones ?? []).map((zone) => [
      zone.name,
      zoneState(zone, status).text + (zone.margin ? `, margin ${zone.margin} mm` : ""),
    ]),
  );
});

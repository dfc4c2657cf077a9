// A second robot, at joints where the real one is not: in a preview, or where a refused job would hit.

import { get } from "../api.js";
import { changed } from "../live.js";

let shown = null,
  fetching = false,
  failed = null;

// The posture at these joints; until the daemon has worked that out, the one before.
export function ghostPosture(joints) {
  const key = joints?.join(",");
  if (!key) return (shown = failed = null);
  if (shown?.key !== key && !fetching && failed !== key) {
    fetching = true;
    get("page/posture", { joints: key })
      .then(
        (posture) => (shown = { key, posture }),
        () => (failed = key),
      )
      .finally(() => ((fetching = false), changed()));
  }
  return shown?.posture;
}

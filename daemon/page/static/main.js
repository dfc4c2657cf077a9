// The live page. Each module below watches `live` and keeps its own part of the document.

import { changed, keepPolling, live, watch } from "./live.js";
import { onLogin, showLogin } from "./login.js";
import "./header.js";
import "./notices.js";
import "./tool_and_frame.js";
import "./view/view.js";
import "./screens/status.js";
import "./screens/jog.js";
import "./screens/points.js";
import "./screens/calibrate.js";
import "./screens/programs.js";
import "./screens/jobs.js";
import "./screens/events.js";
import "./screens/registers.js";

watch(() => showLogin(live.link === "locked" ? live.failure : null));
onLogin(changed);
keepPolling();

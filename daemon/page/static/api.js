// Requests to the daemon. Paths are relative, so a proxy may serve the page under any prefix.

const PATIENCE = 2000; // ms; as long as the daemon honours a stamp, so what the page gives up is never carried out
const BEAT = 100; // ms

let stamp = "none",
  sent = 0,
  stampedBy = 0;

export const sleep = (ms) => new Promise((resolve) => setTimeout(resolve, ms));
export const token = () => sessionStorage.getItem("token");

// The daemon has said no. Every other failure of a request means that it was not heard.
export class Refusal extends Error {
  constructor(problem, status, usedToken) {
    super(problem.message);
    Object.assign(this, { problem, status, usedToken });
  }
}

// Counts beats, not seconds: while the page itself is too busy to hear an answer, the daemon is not late.
function patient(ms) {
  const controller = new AbortController();
  let beats = ms / BEAT;
  const timer = setInterval(() => --beats < 0 && controller.abort(), BEAT);
  return { signal: controller.signal, end: () => clearInterval(timer) };
}

export async function request(path, { method = "GET", body, patience = PATIENCE, as = "json", keepalive } = {}) {
  const used = token(),
    wait = patient(patience),
    number = ++sent;
  const headers = {
    ...(used && { Authorization: `Bearer ${used}` }),
    ...(method === "POST" && { "Motiond-Stamp": stamp }),
    ...(body && { "Content-Type": "application/json" }),
  };
  try {
    const response = await fetch(path, { method, headers, body: JSON.stringify(body), signal: wait.signal, keepalive });
    const given = response.headers.get("Motiond-Stamp");
    if (given && number > stampedBy) [stamp, stampedBy] = [given, number]; // answers may overtake each other
    if (response.ok) return await response[as]();
    throw new Refusal((await response.json()).error, response.status, used); // a proxy's own error page fails here
  } finally {
    wait.end();
  }
}

export const get = (path, query, options) => request(query ? `${path}?${new URLSearchParams(query)}` : path, options);
export const post = (path, body, options) => request(path, { method: "POST", body, ...options });

// For what a worker process has to plan or check.
export const SLOW = { patience: 120_000 };

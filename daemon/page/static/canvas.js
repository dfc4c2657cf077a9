// Drawing on a canvas. It takes at most a quarter of the time, so the buttons answer with no graphics card too.

const LONGEST_REST = 1000; // ms

// Returns a function that asks for `draw` to run. Requests that come meanwhile are answered by one run.
export function paced(draw, period = 0) {
  let asked = false,
    restsUntil = 0;
  function run() {
    const began = performance.now();
    draw();
    asked = false;
    // The browser fills the pixels after this callback, and before the next task.
    setTimeout(() => {
      const now = performance.now();
      restsUntil = now + Math.max(period, Math.min(3 * (now - began), LONGEST_REST));
    });
  }
  return () => {
    if (!asked) setTimeout(() => requestAnimationFrame(run), restsUntil - performance.now());
    asked = true;
  };
}

// The canvas's context, cleared, in CSS pixels; and its size in those.
export function cleared(canvas) {
  const { clientWidth: width, clientHeight: height } = canvas,
    density = Math.min(devicePixelRatio, 2);
  const [across, down] = [width, height].map((size) => Math.round(size * density));
  if (canvas.width !== across || canvas.height !== down) Object.assign(canvas, { width: across, height: down });
  const context = canvas.getContext("2d");
  context.setTransform(density, 0, 0, density, 0, 0);
  context.clearRect(0, 0, width, height);
  return { context, width, height };
}

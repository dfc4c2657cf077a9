// One finger or the left button turns the view. Two fingers, the right button and the wheel shift and zoom it.

const TURN = 0.4; // degrees per px
const WHEEL = 0.0015; // per px

export function steer(canvas, camera, moved) {
  const pointers = new Map();
  canvas.onpointerdown = (event) => {
    canvas.setPointerCapture(event.pointerId);
    pointers.set(event.pointerId, event);
  };
  canvas.onpointerup = canvas.onpointercancel = (event) => pointers.delete(event.pointerId);
  canvas.oncontextmenu = (event) => event.preventDefault();
  canvas.onpointermove = (event) => {
    const last = pointers.get(event.pointerId);
    if (!last) return;
    const other = [...pointers.values()].find((each) => each !== last);
    const across = event.clientX - last.clientX,
      down = event.clientY - last.clientY;
    const spread = (from) => Math.hypot(from.clientX - other.clientX, from.clientY - other.clientY) || 1;
    if (other) {
      camera.zoom(spread(event) / spread(last));
      camera.shift(across / 2, down / 2);
    } else if (event.buttons > 1 || event.shiftKey) camera.shift(across, down);
    else camera.lookFrom(camera.azimuth - TURN * across, camera.elevation + TURN * down);
    pointers.set(event.pointerId, event);
    moved();
  };
  canvas.addEventListener(
    "wheel",
    (event) => {
      if (getComputedStyle(canvas).touchAction !== "none") return; // here the view is part of what scrolls
      event.preventDefault();
      camera.zoom(Math.exp(-WHEEL * event.deltaY));
      moved();
    },
    { passive: false },
  );
}

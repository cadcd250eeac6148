// Keys, the on-screen stick and gamepads, read as one stick: [forward, left], each from -1 to 1.

const KEYS = {
  KeyW: [1, 0], ArrowUp: [1, 0], KeyS: [-1, 0], ArrowDown: [-1, 0],
  KeyA: [0, 1], ArrowLeft: [0, 1], KeyD: [0, -1], ArrowRight: [0, -1],
};
const DEAD_ZONE = 0.15;
const GAMEPAD_STOP_BUTTON = 1; // B, or circle

const clamp = (value) => Math.max(-1, Math.min(1, value));
const beyondDeadZone = (value) => (Math.sign(value) * Math.max(0, Math.abs(clamp(value)) - DEAD_ZONE)) / (1 - DEAD_ZONE);

/** Returns a function that reads the stick. `changed` is called when a key or the stick is pressed or let go. */
export function watchSticks(pad, knob, { changed, stop }) {
  const held = new Set();
  const centred = new Set();
  let dragged = null;

  function letGo() {
    held.clear();
    dragged = null;
    changed();
  }

  addEventListener("keydown", (event) => {
    const typing = event.target.type === "text";
    if (event.code === "Escape" || (event.code === "Space" && !typing)) {
      event.preventDefault();
      document.activeElement.blur(); // or the space bar would also press the focused button, such as Resume
      stop();
    } else if (event.metaKey || event.ctrlKey || event.altKey) {
      letGo(); // a shortcut can swallow the release of a key
    } else if (event.code in KEYS && !typing) {
      event.preventDefault();
      if (event.repeat) return;
      held.add(event.code);
      changed();
    }
  });
  addEventListener("keyup", (event) => held.delete(event.code) && changed());
  for (const name of ["blur", "contextmenu"]) addEventListener(name, letGo);
  document.addEventListener("visibilitychange", letGo);

  function drag(event) {
    const box = pad.getBoundingClientRect();
    const fromCentre = [1 - (2 * (event.clientY - box.top)) / box.height, 1 - (2 * (event.clientX - box.left)) / box.width];
    dragged = fromCentre.map((value) => beyondDeadZone(value * 1.25));
  }
  pad.addEventListener("pointerdown", (event) => {
    pad.setPointerCapture(event.pointerId);
    drag(event);
    changed();
  });
  pad.addEventListener("pointermove", (event) => dragged && pad.hasPointerCapture(event.pointerId) && drag(event));
  pad.addEventListener("lostpointercapture", letGo);
  pad.addEventListener("contextmenu", (event) => {
    event.preventDefault(); // a long press is driving, not a wish for the menu
    event.stopPropagation();
  });

  function gamepadSticks() {
    const gamepads = [...(navigator.getGamepads?.() ?? [])].filter(Boolean);
    return gamepads.map((gamepad) => {
      if (gamepad.buttons[GAMEPAD_STOP_BUTTON]?.pressed) stop();
      const stick = [1, 0].map((axis) => beyondDeadZone(-(gamepad.axes[axis] ?? 0)));
      // Pedals and some odd devices rest at full scale, so a gamepad counts only once it has been seen at rest.
      if (!stick.some(Boolean)) centred.add(gamepad.id);
      return centred.has(gamepad.id) && document.hasFocus() ? stick : [0, 0];
    });
  }

  return () => {
    const sticks = [...[...held].map((code) => KEYS[code]), dragged ?? [0, 0], ...gamepadSticks()];
    const [forward, left] = [0, 1].map((axis) => clamp(sticks.reduce((sum, stick) => sum + stick[axis], 0)));
    knob.style.translate = `${-left * 70}% ${-forward * 70}%`;
    return [forward, left];
  };
}

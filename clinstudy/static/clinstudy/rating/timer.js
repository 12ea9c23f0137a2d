// Active time: the page is in view, and the rater has done something in the last two minutes.

const IDLE = 120_000;
let active = 0;
let lastSign = performance.now();
let inView = !document.hidden;

function tick() {
  if (inView) active += Math.min(performance.now() - lastSign, IDLE);
  lastSign = performance.now();
  inView = !document.hidden;
}

for (const sign of ["pointermove", "pointerdown", "keydown", "scroll", "visibilitychange"]) {
  document.addEventListener(sign, tick, { passive: true });
}

// The milliseconds since the last call.
export function takeTime() {
  tick();
  const spent = Math.round(active);
  active = 0;
  return spent;
}

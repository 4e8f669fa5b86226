// This module records strokes from a mouse, a pen, a finger or the arrow keys. A stroke is a list of points.

export const PEN_WIDTH = 16;
const KEY_STEP = 20;
const ROUNDING_PASSES = 8;
const ARROWS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };

const clamp = (value, max) => Math.min(Math.max(value, 0), max);

export function trace(context, strokes, ink) {
  Object.assign(context, { strokeStyle: ink, lineWidth: PEN_WIDTH, lineCap: "round", lineJoin: "round" });
  for (const stroke of strokes) {
    context.beginPath();
    context.moveTo(stroke[0][0] - 0.1, stroke[0][1]); // This tiny line makes a tap leave a dot.
    for (const point of stroke) context.lineTo(...point);
    context.stroke();
  }
}

// The arrow keys make right angles, which no hand does. So each point is drawn towards its two neighbours.
function roundCorners(points) {
  let rounded = points;
  for (let pass = 0; pass < ROUNDING_PASSES; pass++) {
    rounded = rounded.map((point, index, all) => {
      const isEnd = index === 0 || index === all.length - 1;
      if (isEnd) return point;
      return point.map((value, axis) => (all[index - 1][axis] + 2 * value + all[index + 1][axis]) / 4);
    });
  }
  return rounded;
}

// Returns a pen that draws on a canvas. Its `cursor` is where the keyboard's pen is, once it has been used.
// The `listener` has four functions: `canDraw()`, `begin(stroke)`, `change()` and `tap(point)`.
export function attachPen(canvas, listener) {
  let stroke = null; // This is the stroke that is being drawn.
  let pointer = null; // This is the id of the pointer that draws it.
  let keyPoints = []; // These are the places that the keys have led it through.
  const pen = { cursor: null, lift };

  function lift() {
    stroke = null;
    pointer = null;
  }

  function position({ clientX, clientY }) {
    const { left, top, width } = canvas.getBoundingClientRect();
    return [clientX - left, clientY - top].map((length) => Math.round((length * canvas.width) / width));
  }

  canvas.onpointerdown = (event) => {
    if (event.button || pointer !== null) return;
    if (!listener.canDraw()) return listener.tap(position(event));
    pointer = event.pointerId;
    canvas.setPointerCapture(pointer);
    pen.cursor = null;
    stroke = [position(event)];
    listener.begin(stroke);
    listener.change();
  };
  canvas.onpointermove = (event) => {
    if (event.pointerId !== pointer) return;
    stroke.push(position(event));
    listener.change();
  };
  canvas.onpointerup = canvas.onpointercancel = (event) => {
    if (event.pointerId === pointer) lift();
  };
  canvas.onblur = () => {
    if (pointer === null) lift(); // Leaving the canvas ends a stroke of the keyboard.
  };
  canvas.onkeydown = (event) => {
    const isPenKey = event.key in ARROWS || event.key === " ";
    if (!isPenKey || pointer !== null || !listener.canDraw()) return;
    event.preventDefault();
    const [x, y] = pen.cursor ?? [canvas.width / 3, canvas.height / 4];
    const [across, down] = ARROWS[event.key] ?? [0, 0];
    pen.cursor = [clamp(x + across * KEY_STEP, canvas.width), clamp(y + down * KEY_STEP, canvas.height)];
    // The space bar lifts the pen, or puts it down.
    if (event.key === " " && stroke) {
      lift();
    } else if (event.key === " ") {
      stroke = [];
      keyPoints = [];
      listener.begin(stroke);
    }
    if (stroke) {
      keyPoints.push(pen.cursor);
      stroke.splice(0, Infinity, ...roundCorners(keyPoints));
    }
    listener.change();
  };
  return pen;
}

// This module records strokes from a mouse, a pen, a finger or the arrow keys.

const WIDTH = 16;
const KEY_STEP = 20;
const ARROWS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };

const clamp = (value, max) => Math.min(Math.max(value, 0), max);

export function trace(context, strokes, ink) {
  Object.assign(context, { strokeStyle: ink, lineWidth: WIDTH, lineCap: "round", lineJoin: "round" });
  for (const stroke of strokes) {
    context.beginPath();
    context.moveTo(stroke[0][0] - 0.1, stroke[0][1]); // This tiny line makes a tap leave a dot.
    for (const point of stroke) context.lineTo(...point);
    context.stroke();
  }
}

// Returns a pen that collects the strokes on a canvas. Its `cursor` is where the keyboard's pen is, once it has been used.
export function attachPen(canvas, onChange) {
  const pen = { strokes: [], cursor: null };
  let current = null; // This is the stroke that is being drawn.
  let pointer = null; // This is the id of the pointer that draws it.

  function position({ clientX, clientY }) {
    const { left, top, width } = canvas.getBoundingClientRect();
    return [clientX - left, clientY - top].map((length) => (length * canvas.width) / width);
  }

  canvas.onpointerdown = (event) => {
    if (event.button || pointer !== null) return;
    pointer = event.pointerId;
    canvas.setPointerCapture(pointer);
    pen.cursor = null;
    current = [position(event)];
    pen.strokes.push(current);
    onChange();
  };
  canvas.onpointermove = (event) => {
    if (event.pointerId !== pointer) return;
    current.push(position(event));
    onChange();
  };
  canvas.onpointerup = canvas.onpointercancel = (event) => {
    if (event.pointerId !== pointer) return;
    current = null;
    pointer = null;
  };
  canvas.onblur = () => {
    if (pointer === null) current = null; // Leaving the canvas ends a stroke of the keyboard.
  };
  canvas.onkeydown = (event) => {
    if (!(event.key in ARROWS) && event.key !== " ") return;
    event.preventDefault();
    const [x, y] = pen.cursor ?? [canvas.width / 3, canvas.height / 4];
    const [across, down] = ARROWS[event.key] ?? [0, 0];
    pen.cursor = [clamp(x + across * KEY_STEP, canvas.width), clamp(y + down * KEY_STEP, canvas.height)];
    // The space bar lifts the pen, or puts it down.
    if (event.key === " " && current) {
      current = null;
    } else if (event.key === " ") {
      current = [];
      pen.strokes.push(current);
    }
    current?.push(pen.cursor);
    onChange();
  };
  return pen;
}

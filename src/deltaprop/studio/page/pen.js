// Strokes from a mouse, a pen, a finger or the arrow keys.

const WIDTH = 16;
const KEY_STEP = 20;
const ARROWS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };

export function trace(context, strokes, ink) {
  Object.assign(context, { strokeStyle: ink, lineWidth: WIDTH, lineCap: "round", lineJoin: "round" });
  for (const stroke of strokes) {
    context.beginPath();
    context.moveTo(stroke[0][0] - 0.1, stroke[0][1]); // so that a tap leaves a dot
    for (const point of stroke) context.lineTo(...point);
    context.stroke();
  }
}

// `cursor` is where the keyboard's pen is, once it has been used.
export function attachPen(canvas, onChange) {
  const pen = { strokes: [], cursor: null };
  let current = null;
  let pointer = null;

  function placeOf({ clientX, clientY }) {
    const { left, top, width } = canvas.getBoundingClientRect();
    return [clientX - left, clientY - top].map((length) => (length * canvas.width) / width);
  }

  canvas.onpointerdown = (event) => {
    if (event.button || pointer !== null) return;
    canvas.setPointerCapture((pointer = event.pointerId));
    pen.cursor = null;
    pen.strokes.push((current = [placeOf(event)]));
    onChange();
  };
  canvas.onpointermove = (event) => {
    if (event.pointerId !== pointer) return;
    current.push(placeOf(event));
    onChange();
  };
  canvas.onpointerup = canvas.onpointercancel = (event) => {
    if (event.pointerId === pointer) current = pointer = null;
  };
  canvas.onblur = () => (current = pointer === null ? null : current);
  canvas.onkeydown = (event) => {
    if (!(event.key in ARROWS) && event.key !== " ") return;
    event.preventDefault();
    const [x, y] = pen.cursor ?? [canvas.width / 3, canvas.height / 4];
    const [across, down] = (ARROWS[event.key] ?? [0, 0]).map((way) => way * KEY_STEP);
    pen.cursor = [Math.min(Math.max(x + across, 0), canvas.width), Math.min(Math.max(y + down, 0), canvas.height)];
    if (event.key === " ") current = current ? null : pen.strokes[pen.strokes.push([]) - 1];
    current?.push(pen.cursor);
    onChange();
  };
  return pen;
}

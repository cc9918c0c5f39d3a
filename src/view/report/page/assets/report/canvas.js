// What the charts and the lanes of marks above them share to draw alike.

const LEFT = 62, RIGHT = 12, TOP = 8, BOTTOM = 20; // The margins around a chart's plot area.
const REACH = 3; // The cursor picks up points that are this many pixels away.

const root = document.documentElement;
const ink = name => getComputedStyle(root).getPropertyValue(`--${name}`);

// Sizes a canvas to its place, and returns a context that draws on it in CSS pixels.
function penFor(canvas) {
  const ratio = devicePixelRatio;
  canvas.width = Math.round(canvas.clientWidth * ratio);
  canvas.height = Math.round(canvas.clientHeight * ratio);
  const pen = canvas.getContext("2d");
  pen.scale(ratio, ratio);
  pen.font = "11px system-ui, sans-serif";
  pen.textBaseline = "middle";
  pen.lineJoin = "bevel";
  return pen;
}

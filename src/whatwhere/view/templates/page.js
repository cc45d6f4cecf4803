// The controls, the camera, and the outlines, which a 2D canvas draws over the points.
// Names reach the page only through textContent and fillText, so they stay text.

const element = (id) => document.getElementById(id);
const scene = JSON.parse(element("scene").textContent);
const stage = element("stage");
const points = createPoints(element("points"), scene);
const pen = element("lines").getContext("2d");
const [low, high] = scene.bounds;
const diagonal = Math.hypot(...high.map((value, axis) => value - low[axis]));
const groups = new Map(scene.groups.map(([name, color]) => [name, addLegendRow(name, color)]));
const hasReferences = scene.outlines.some((outline) => outline.reference);
const byScore = [...scene.outlines].sort((a, b) => b.score - a.score);
const dot = (a, b) => a[0] * b[0] + a[1] * b[1] + a[2] * b[2];
const cards = scene.cards.map(addCard);
let camera;
let chosen;
let drawPending = false;

function addLegendRow(name, color) {
  const [row, box, text, count] = ["label", "input", "span", "output"].map((tag) => document.createElement(tag));
  Object.assign(box, { type: "checkbox", checked: true });
  box.style.accentColor = color;
  text.textContent = name;
  row.append(box, text, count);
  element("legend").append(row);
  return { color, box, count, rgb: [1, 3, 5].map((i) => parseInt(color.slice(i, i + 2), 16)) };
}

function addCard([text, jpeg, score, link]) {
  const [card, caption, picture] = ["figure", "figcaption", "img"].map((tag) => document.createElement(tag));
  caption.textContent = text;
  Object.assign(picture, { alt: "", src: `data:image/jpeg;base64,${jpeg}` });
  card.append(caption, picture);
  element("cards").append(card);
  element("cards").hidden = false;
  if (link !== null) {
    card.tabIndex = 0;
    card.onfocus = () => choose(scene.outlines[link], true);
  }
  return { card, score, link };
}

// Marks an answer and its card, and brings into view whichever of the two was not clicked.
function choose(outline, byCard) {
  chosen = outline;
  for (const { card, link } of cards) {
    const mine = card.classList.toggle("chosen", scene.outlines[link] === outline);
    if (mine && !byCard) card.scrollIntoView({ block: "center" });
  }
  if (byCard) camera.target = outline.marks[0];
  requestDraw();
}

function chooseAt({ offsetX, offsetY }) {
  const project = projection();
  const gap = (outline) => Math.hypot(...project(outline.marks[0]).map((v, axis) => v - [offsetX, offsetY][axis]));
  const near = scene.outlines.filter((o) => o.score !== null && o.marks.length && isShown(o) && gap(o) < 9);
  if (near.length) choose(near.reduce((a, b) => (gap(a) < gap(b) ? a : b)), false);
}

function showGroups(shown) {
  for (const { box } of groups.values()) box.checked = shown;
  applyControls();
}

function passesScore(outline) {
  return outline.score === null || outline.score >= element("score").valueAsNumber;
}

function isShown(outline) {
  const kind = element(outline.reference ? "references" : "predictions");
  return groups.get(outline.group).box.checked && kind.checked && passesScore(outline);
}

function cutHeight() {
  const share = element("cut").valueAsNumber;
  return share < 1 ? share * high[2] : Infinity;
}

function applyControls() {
  for (const [name, { count }] of groups) {
    const members = scene.outlines.filter((outline) => outline.group === name && passesScore(outline));
    const references = members.filter((outline) => outline.reference).length;
    const all = members.reduce((sum, outline) => sum + (outline.marks.length || 1), 0);
    count.textContent = `${(all - references).toLocaleString("en")}${hasReferences ? ` / ${references}` : ""}`;
  }
  for (const one of cards) one.card.hidden = !passesScore(one);
  element("score-value").textContent = element("score").valueAsNumber.toFixed(2);
  element("cut-value").textContent = cutHeight() < Infinity ? Number(cutHeight().toPrecision(3)) : "off";
  points?.paint(scene.outlines.map((outline) => (isShown(outline) ? groups.get(outline.group).rgb : null)));
  requestDraw();
}

function resetCamera() {
  const target = low.map((value, axis) => (value + high[axis]) / 2);
  camera = { azimuth: scene.azimuth, elevation: scene.elevation, zoom: 1, target };
  requestDraw();
}

// Right, up and towards the camera.
function cameraAxes() {
  const [sinA, cosA] = [Math.sin(camera.azimuth), Math.cos(camera.azimuth)];
  const [sinE, cosE] = [Math.sin(camera.elevation), Math.cos(camera.elevation)];
  return [[-sinA, cosA, 0], [-sinE * cosA, -sinE * sinA, cosE], [cosE * cosA, cosE * sinA, sinE]];
}

function pixelsPerUnit() {
  return (camera.zoom * Math.min(stage.clientWidth, 1.2 * stage.clientHeight)) / diagonal;
}

// From the scene to the stage's pixels.
function projection() {
  const [[right, up], scale] = [cameraAxes(), pixelsPerUnit()];
  const x = stage.clientWidth / 2 - scale * dot(right, camera.target);
  const y = stage.clientHeight / 2 + scale * dot(up, camera.target);
  return (point) => [x + scale * dot(right, point), y - scale * dot(up, point)];
}

function requestDraw() {
  if (!drawPending) requestAnimationFrame(draw);
  drawPending = true;
}

function draw() {
  drawPending = false;
  const [width, height] = [stage.clientWidth, stage.clientHeight];
  const [columns, rows] = [width, height].map((size) => Math.round(size * devicePixelRatio));
  for (const canvas of stage.children) {
    if (canvas.width !== columns || canvas.height !== rows) Object.assign(canvas, { width: columns, height: rows });
  }
  const [axes, scale, target] = [cameraAxes(), pixelsPerUnit(), camera.target];
  points?.draw({ axes, target, scale, depth: 20 * diagonal, cut: cutHeight(), seeThrough: element("walls").checked });

  const project = projection();
  pen.setTransform(devicePixelRatio, 0, 0, devicePixelRatio, 0, 0);
  pen.clearRect(0, 0, width, height);
  const shown = byScore.filter(isShown);
  for (const outline of shown.toReversed()) drawOutline(outline, project);
  if (element("names").checked) drawNames(shown.filter((outline) => outline.anchor), project);
}

function drawOutline(outline, project) {
  pen.strokeStyle = pen.fillStyle = groups.get(outline.group).color;
  pen.lineWidth = outline.reference ? 1 : 1.6;
  pen.setLineDash(outline.reference ? [5, 4] : []);
  pen.beginPath();
  for (const [start, end] of outline.segments) {
    pen.moveTo(...project(start));
    pen.lineTo(...project(end));
  }
  pen.stroke();
  const radius = outline === chosen ? 8 : outline.score === null ? 2.2 : 3.2;
  for (const mark of outline.marks) {
    pen.beginPath();
    pen.arc(...project(mark), radius, 0, 2 * Math.PI);
    pen.fill();
  }
}

// A name that would cover a more confident one is left out, until zooming in makes room for it.
function drawNames(outlines, project) {
  Object.assign(pen, { font: "600 12px system-ui, sans-serif", textAlign: "center", textBaseline: "middle" });
  const taken = [];
  for (const outline of outlines) {
    const text = outline.score === null ? outline.group : `${outline.group} ${outline.score.toFixed(2)}`;
    const [x, y] = project(outline.anchor);
    const half = pen.measureText(text).width / 2 + 5;
    if (taken.some(([u, v, other]) => Math.abs(x - u) < half + other && Math.abs(y - v) < 19)) continue;
    taken.push([x, y, half]);
    pen.fillStyle = groups.get(outline.group).color;
    pen.beginPath();
    pen.roundRect(x - half, y - 19, 2 * half, 18, 4);
    pen.fill();
    pen.fillStyle = "white";
    pen.fillText(text, x, y - 9.5);
  }
}

function zoomBy(factor) {
  camera.zoom = Math.min(Math.max(camera.zoom * factor, 0.05), 1000);
  requestDraw();
}

const pointers = new Map();

function drag(event) {
  const last = pointers.get(event.pointerId);
  if (!last) return;
  pointers.set(event.pointerId, event);
  const [dx, dy] = [event.clientX - last.clientX, event.clientY - last.clientY];
  const other = [...pointers.values()].find((pointer) => pointer !== event);
  if (other) {
    const gap = (pointer) => Math.hypot(pointer.clientX - other.clientX, pointer.clientY - other.clientY) || 1;
    zoomBy(gap(event) / gap(last));
  }
  if (other || event.shiftKey || event.buttons > 1) {
    const [right, up] = cameraAxes();
    const step = 1 / pixelsPerUnit() / pointers.size;
    camera.target = camera.target.map((value, axis) => value + step * (dy * up[axis] - dx * right[axis]));
  } else {
    camera.azimuth -= dx / 200;
    camera.elevation = Math.min(Math.max(camera.elevation + dy / 200, -Math.PI / 2), Math.PI / 2);
  }
  requestDraw();
}

stage.onpointerdown = (event) => {
  pointers.set(event.pointerId, event);
  stage.setPointerCapture(event.pointerId);
};
stage.onpointerup = stage.onpointercancel = (event) => pointers.delete(event.pointerId);
stage.onpointermove = drag;
stage.onclick = chooseAt;
element("all").onclick = () => showGroups(true);
element("none").onclick = () => showGroups(false);
element("above").onclick = () => {
  Object.assign(camera, { azimuth: -Math.PI / 2, elevation: Math.PI / 2 });
  requestDraw();
};
stage.ondblclick = resetCamera;
stage.oncontextmenu = (event) => event.preventDefault();
stage.onwheel = (event) => {
  event.preventDefault();
  zoomBy(Math.exp(-event.deltaY / 600));
};
window.onresize = requestDraw;
document.querySelector("aside").oninput = applyControls;

document.title = element("title").textContent = scene.title;
const thinned = points?.count < scene.pointCount ? `, ${points.count.toLocaleString("en")} shown` : "";
const total = scene.pointCount && `${scene.pointCount.toLocaleString("en")} points${thinned}`;
element("summary").textContent = points
  ? [total, scene.note, hasReferences && "found / labelled"].filter(Boolean).join(" · ")
  : "This browser has no WebGL 2, so the points cannot be drawn. Write a .png instead.";
element("score").parentElement.hidden = scene.outlines.every((outline) => outline.score === null);
element("score").value = scene.minScore;
for (const id of ["predictions", "references"]) element(id).parentElement.hidden = !hasReferences;
element("all").hidden = element("none").hidden = groups.size < 2;
element("cut").value = scene.cut === null ? 1 : scene.cut / high[2];
resetCamera();
applyControls();

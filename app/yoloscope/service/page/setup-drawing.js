// Draws and moves lines, zones and ignored areas over a picture, with a finger or a mouse.

const REACH_PX = 22, LEAST_DRAG_PX = 6, SIDE_LABEL_PX = 26;

function svgElement(tag, className, attributes, ...children) {
  const made = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries({ class: className, ...attributes })) made.setAttribute(name, value);
  made.append(...children);
  return made;
}

const distance = (a, b) => Math.hypot(a[0] - b[0], a[1] - b[1]);
const centre = (points) => [0, 1].map((axis) => points.reduce((sum, point) => sum + point[axis], 0) / points.length);
const clamp = (value, least, most) => Math.min(Math.max(value, least), most);

// A shape has a `kind`, a `place`, a `name`, `sides`, and `points` on a picture of `size`.
export class Drawing {
  shapes = [];
  size = null;
  selected = null;
  placing = null;  // A new shape, while its points are being placed.
  isLocked = false;
  #corner = null;  // The selected shape's last touched one.
  #drag = null;

  // `onDrawn` gets each shape that is new or has moved, and answers with a call to `show`.
  constructor(svg, picture, { onChange, onDrawn }) {
    Object.assign(this, { svg, picture, onChange, onDrawn });
    svg.onpointerdown = (event) => event.isPrimary && event.button === 0 && this.#press(event);
    svg.onpointermove = (event) => event.isPrimary && this.#move(event);
    svg.onpointerup = (event) => event.isPrimary && this.#release(event);
    svg.onpointercancel = () => this.#cancel();
    new ResizeObserver(() => this.#paint()).observe(svg);
  }

  show(shapes, size) {
    const old = this.selected;
    this.shapes = structuredClone(shapes);
    this.size = size;
    this.selected = this.#find(old);
    this.placing = this.#drag = null;
    this.#changed();
  }

  select(shape) {
    this.selected = this.#find(shape);
    this.placing = this.#corner = null;
    this.#changed();
  }

  begin(kind) {
    this.selected = null;
    this.placing = { kind, points: [] };
    this.#changed();
  }

  undo() {
    this.placing.points.pop();
    this.#changed();
  }

  finish() {
    this.onDrawn(this.placing);
  }

  get mayDropCorner() {
    return this.#corner !== null && this.selected?.points.length > 3;
  }

  dropCorner() {
    this.selected.points.splice(this.#corner, 1);
    this.#corner = null;
    this.onDrawn(this.selected);
  }

  #find(shape) {
    return this.shapes.find((each) => each.kind === shape?.kind && each.place === shape.place) ?? null;
  }

  #changed() {
    this.#paint();
    this.onChange();
  }

  // Pointers

  #press(event) {
    if (this.isLocked || !this.size) return;
    const { shape: number, corner, middle } = event.target.dataset, shape = this.shapes[number] ?? null;
    this.#drag = { shape, start: [event.clientX, event.clientY], from: this.#pointOf(event), hasMoved: false };
    // A finger on a shape that is not selected may only want to scroll the page.
    if (shape && (shape === this.selected || event.pointerType === "mouse")) {
      this.#corner = corner === undefined ? null : Number(corner);
      this.selected = shape;
      Object.assign(this.#drag, { points: structuredClone(shape.points), middle });
    }
    this.svg.setPointerCapture(event.pointerId);
  }

  #move(event) {
    const drag = this.#drag;
    if (!drag || (!drag.hasMoved && distance(drag.start, [event.clientX, event.clientY]) < LEAST_DRAG_PX)) return;
    const to = this.#pointOf(event), shift = [to[0] - drag.from[0], to[1] - drag.from[1]];
    if (!drag.hasMoved && drag.middle !== undefined) this.#addCorner(drag);
    drag.hasMoved = true;
    if (this.placing?.kind === "line" && (drag.isWholeLine || !this.placing.points.length)) {
      drag.isWholeLine = true;
      this.placing.points = [this.#inside(drag.from), this.#inside(to)];
    } else if (drag.points && this.#corner !== null) {
      const [x, y] = drag.points[this.#corner];
      drag.shape.points[this.#corner] = this.#inside([x + shift[0], y + shift[1]]);
    } else if (drag.points) {
      drag.shape.points = this.#shifted(drag.points, shift);
    }
    this.#paint();
  }

  #release(event) {
    const drag = this.#drag;
    if (!drag) return;
    this.#drag = null;
    if (this.placing) this.#place(this.#inside(this.#pointOf(event)), drag);
    else if (drag.points && drag.hasMoved) this.onDrawn(drag.shape);
    else if (!drag.points && !drag.hasMoved) this.select(drag.shape);
    this.#changed();
  }

  #cancel() {
    if (this.#drag?.points) this.#drag.shape.points = this.#drag.points;
    if (this.#drag?.isWholeLine) this.placing.points = [];
    this.#drag = null;
    this.#changed();
  }

  #place(point, drag) {
    const { kind, points } = this.placing, isNear = (other, px) => distance(this.#onScreen(point), this.#onScreen(other)) < px;
    const closesIt = points.length > 2 && isNear(points[0], REACH_PX / 2);
    if (!drag.isWholeLine && !closesIt && !points.some((other) => isNear(other, LEAST_DRAG_PX))) points.push(point);
    if (closesIt || (kind === "line" && points.length === 2)) this.finish();
  }

  #addCorner(drag) {
    const after = Number(drag.middle), ends = [drag.points[after], drag.points[(after + 1) % drag.points.length]];
    this.#corner = after + 1;
    drag.points.splice(this.#corner, 0, centre(ends));
    drag.shape.points = structuredClone(drag.points);
  }

  // Coordinates

  #pointOf({ clientX, clientY }) {
    const { left, top, width, height } = this.picture.getBoundingClientRect();
    return [(clientX - left) * this.size[0] / width, (clientY - top) * this.size[1] / height];
  }

  #onScreen([x, y]) {
    const { left, top, width, height } = this.picture.getBoundingClientRect(), frame = this.svg.getBoundingClientRect();
    return [left - frame.left + x * width / this.size[0], top - frame.top + y * height / this.size[1]];
  }

  #inside(point) {
    return point.map((value, axis) => clamp(Math.round(value), 0, this.size[axis]));
  }

  // It keeps its form, and stops at the picture's edge.
  #shifted(points, shift) {
    const allowed = shift.map((value, axis) => {
      const values = points.map((point) => point[axis]);
      return clamp(value, -Math.min(...values), this.size[axis] - Math.max(...values));
    });
    return points.map(([x, y]) => this.#inside([x + allowed[0], y + allowed[1]]));
  }

  // Painting

  #paint() {
    this.svg.classList.toggle("active", Boolean(this.selected || this.placing));
    this.svg.classList.toggle("placing", Boolean(this.placing));
    if (!this.size) return;
    // A line can be reached inside a zone, and the selected shape everywhere.
    const height = (shape) => 2 * (shape === this.selected) + (shape.kind === "line");
    const shapes = [...this.shapes].sort((a, b) => height(a) - height(b));
    this.svg.replaceChildren(...[...shapes, this.placing].filter(Boolean).map((shape) => this.#figure(shape)));
  }

  #figure(shape) {
    const points = shape.points.map((point) => this.#onScreen(point)), isActive = [this.selected, this.placing].includes(shape);
    const outline = { points: points.join(" ") }, own = this.placing ? {} : { "data-shape": this.shapes.indexOf(shape) };
    const figure = svgElement("g", `${shape.kind} ${isActive ? "selected" : ""}`, {}, svgElement("polygon", "edge", outline));
    const dot = (className, [cx, cy], r, more = {}) => figure.append(svgElement("circle", className, { cx, cy, r, ...more }));
    if (shape !== this.placing) figure.append(svgElement("polygon", "reach", { ...outline, ...own }), ...labels(shape, points));
    if (shape === this.selected && shape.kind !== "line") {
      points.forEach((point, place) => {
        const middle = centre([point, points[(place + 1) % points.length]]);
        if (distance(point, middle) < 1.5 * REACH_PX) return;
        dot("middle", middle, 5);
        dot("reach", middle, 0.6 * REACH_PX, { ...own, "data-middle": place });
      });
    }
    (isActive ? points : []).forEach((point, place) => {
      dot(place === this.#corner ? "corner touched" : "corner", point, 8);
      dot("reach", point, REACH_PX, { ...own, "data-corner": place });
    });
    return figure;
  }
}

function labels({ kind, name, sides }, points) {
  const [x, y] = centre(points), text = (words, at) => svgElement("text", "", { x: at[0], y: at[1] }, words);
  if (kind !== "line") return [text(name || "ignored", [x, Math.min(y, 18 + Math.min(...points.map((point) => point[1])))])];
  // The first side is on the left, looking from the first point to the second.
  const [start, end] = points, scale = SIDE_LABEL_PX / (distance(start, end) || 1);
  const [dx, dy] = [(end[1] - start[1]) * scale, (start[0] - end[0]) * scale], [left, right] = sides ?? ["left", "right"];
  return [text(left, [x + dx, y + dy]), text(right, [x - dx, y - dy])];
}

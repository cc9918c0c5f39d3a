// Draws the curves of one figure, fills its legend, and passes pointer and keys on to its axis.

const SPIKE = 11; // A value that is this many pixels beyond its neighbours is a spike.

class Chart {
  constructor(axis, figure) {
    Object.assign(this, { axis, figure, shape: figure.dataset.shape });
    this.scale = SCALES[figure.dataset.scale];
    this.plot = figure.querySelector(".plot");
    this.curves = [...figure.querySelectorAll("[data-points]")]
      .map(row => new Curve(row, Number(figure.dataset.offset)));
    for (const curve of this.curves) {
      curve.button.onclick = () => {
        curve.button.ariaPressed = String(!curve.shown);
        this.draw();
      };
      curve.button.onpointerenter = curve.button.onfocus = () => this.single(curve);
      curve.button.onpointerleave = curve.button.onblur = () => this.single(null);
    }
    this.listen();
  }

  get width() { return this.plot.clientWidth - LEFT - RIGHT; }

  // Fades all curves but one.
  single(curve) {
    this.singled = curve;
    this.draw();
  }

  listen() {
    const { axis, plot } = this;
    const timeOf = event => axis.timeAt(event.clientX - plot.getBoundingClientRect().left);
    let grip = null;
    plot.onpointerdown = event => {
      if (event.button) return;
      grip = { time: timeOf(event), x: event.clientX, moves: event.shiftKey };
      plot.setPointerCapture(event.pointerId);
      axis.point(grip.time);
    };
    plot.onpointermove = event => {
      if (grip?.moves) axis.move(grip.time - timeOf(event));
      axis.point(timeOf(event), grip?.moves ? undefined : grip?.time);
    };
    plot.onpointerup = plot.onpointercancel = event => {
      const time = timeOf(event);
      if (grip && !grip.moves && event.type === "pointerup" && Math.abs(event.clientX - grip.x) > 4)
        axis.show(Math.min(grip.time, time), Math.max(grip.time, time));
      else if (grip) axis.point(time);
      grip = null;
    };
    plot.onpointerleave = event => event.pointerType === "mouse" && axis.point(null);
    plot.ondblclick = () => axis.act("all");
    plot.onkeydown = event => this.press(event);
    plot.addEventListener("wheel", event => {
      if (!event.ctrlKey && !event.metaKey) return;
      event.preventDefault();
      axis.zoom(Math.exp(clamp(event.deltaY, -50, 50) / 150), timeOf(event));
    }, { passive: false });
  }

  press(event) {
    const { axis } = this;
    const direction = { ArrowLeft: -1, ArrowRight: 1 }[event.key];
    const action = { "+": "in", "=": "in", "-": "out", 0: "all" }[event.key];
    if (event.ctrlKey || event.metaKey || event.altKey) return;
    if (direction && event.shiftKey) axis.act(direction < 0 ? "earlier" : "later");
    else if (direction) axis.step(direction);
    else if (action) axis.act(action);
    else if (event.key === "p") axis.point(this.extremes().peakTime ?? null);
    else if (event.key === "Escape") axis.point(null);
    else return;
    event.preventDefault();
  }

  inView(curve) {
    const { from, to } = this.axis;
    return curve.sumUp(curve.within(from, to), from, to);
  }

  extremes() {
    const sums = this.curves.filter(curve => curve.shown).map(curve => this.inView(curve));
    const highest = sums.reduce((a, b) => (b.high > a.high ? b : a), { high: -Infinity });
    return { ...highest, low: Math.min(0, ...sums.map(sum => sum.low)) };
  }

  // Draws the scale of values, and returns a function from a value to its y.
  drawValues(pen, bottom) {
    let { low, high } = this.extremes();
    high = high > 0 ? high : low < 0 ? 0 : this.scale.first;
    const [unit, suffix] = unitFor(this.scale, Math.max(high, -low));
    const step = roundUp((high - low) / unit / 5) * unit;
    const first = Math.floor(low / step), last = Math.ceil(high / step - 0.001);
    const y = value => bottom - (value / step - first) / (last - first) * (bottom - TOP);
    pen.textAlign = "right";
    for (let i = first; i <= last; i++) {
      pen.fillStyle = ink(i ? "grid" : "faint");
      pen.fillRect(LEFT, Math.round(y(i * step)), this.width, 1);
      pen.fillStyle = ink("faint");
      const label = i ? Number((i * step / unit).toPrecision(6)) + suffix : "0";
      pen.fillText(label, LEFT - 6, y(i * step), LEFT - 8);
    }
    return y;
  }

  drawTime(pen, bottom) {
    const { axis } = this;
    const band = (from, to) => pen.fillRect(axis.xOf(from), TOP,
      Math.max(axis.xOf(to) - axis.xOf(from), 1), bottom - TOP);
    pen.textAlign = "center";
    for (const [time, label] of axis.ticks()) {
      pen.fillStyle = ink("grid");
      band(time, time);
      pen.fillStyle = ink("faint");
      const most = this.plot.clientWidth - pen.measureText(label).width / 2;
      pen.fillText(label, Math.min(axis.xOf(time), most), bottom + 11);
    }
    pen.rect(LEFT - 2, 0, this.width + 4, bottom + 3);
    pen.clip();
    pen.fillStyle = ink("focus");
    if (axis.focus) band(axis.focus.from, axis.focus.to);

    // Many marks would hide the curves, and the lanes above the charts show them too.
    const marks = axis.marksInView().filter(mark => mark.run === this.figure.dataset.run);
    pen.fillStyle = ink("faint");
    pen.globalAlpha = 0.45;
    for (const mark of marks.length <= 40 ? marks : []) {
      band(mark.from, mark.from);
      if (mark.isRegion) band(mark.to, mark.to);
    }
    pen.globalAlpha = 1;
  }

  drawStretch(pen, steps, y, opacity) {
    const x = time => this.axis.xOf(time);
    pen.globalAlpha = 0.2 * opacity;
    pen.beginPath();
    for (const step of this.shape === "total" ? [] : steps) {
      const width = Math.max(x(step.end) - x(step.start), 1.5);
      pen.rect(x(step.start), y(step.high), width, y(step.low) - y(step.high));
    }
    pen.fill();

    pen.globalAlpha = opacity;
    pen.beginPath();
    for (const step of steps) {
      const level = y(this.shape === "total" ? step.high : step.mean);
      if (this.shape === "rate" || step === steps[0]) pen.lineTo(x(step.start), level);
      pen.lineTo(x(step.end), level);
    }
    // In the band alone, what stands far out from its neighbours would be a faint hair.
    (this.shape === "total" ? [] : steps).forEach((step, i) => {
      const around = [steps[i - 1] ?? step, steps[i + 1] ?? step], middle = x((step.start + step.end) / 2);
      const rises = around.some(other => y(other.high) - y(step.high) > SPIKE);
      const dips = around.some(other => y(step.low) - y(other.low) > SPIKE);
      pen.moveTo(middle, y(dips ? step.low : step.mean));
      pen.lineTo(middle, y(rises ? step.high : step.mean));
    });
    pen.stroke();
    if (x(steps.at(-1).end) - x(steps[0].start) < 1.5)
      pen.fillRect(x(steps[0].end) - 1.5, y(steps[0].mean) - 1.5, 3, 3);
  }

  draw() {
    if (!this.plot.clientWidth) return;
    const { from, to } = this.axis, bottom = this.plot.clientHeight - BOTTOM;
    const pen = penFor(this.plot.firstElementChild), grain = (to - from) / this.width;
    const y = this.drawValues(pen, bottom);
    this.drawTime(pen, bottom);
    pen.lineWidth = 1.4;
    for (const curve of this.curves.filter(curve => curve.shown).reverse()) {
      pen.strokeStyle = pen.fillStyle = ink(curve.color);
      // A level slopes in from the point before the span.
      const margin = this.shape === "rate" ? 0 : to - from;
      for (const steps of curve.stretches(from - margin, to, 1.5 * grain))
        this.drawStretch(pen, steps, y, this.singled?.shown && this.singled !== curve ? 0.15 : 1);
    }
  }

  // The legend has the values at the cursor, or else those of the span.
  tell() {
    const { axis } = this, { cursor, anchor } = axis;
    const place = (element, from, to) => Object.assign(element.style, from == null
      ? { display: "none" }
      : { display: "block", left: `${axis.xOf(from)}px`, width: `${axis.xOf(to) - axis.xOf(from)}px` });
    const [, line, brush] = this.plot.children;
    place(line, cursor, cursor);
    place(brush, anchor == null ? null : Math.min(anchor, cursor), Math.max(anchor, cursor));

    const reach = REACH * (axis.to - axis.from) / axis.width;
    for (const curve of this.curves) {
      const sum = cursor === null ? this.inView(curve)
        : curve.sumUp(curve.near(cursor, reach, this.shape !== "rate"));
      const values = this.shape === "total" ? [sum.high] : [sum.mean, sum.high];
      values.forEach((value, i) => { curve.row.cells[i + 1].textContent = human(this.scale, value); });
    }
  }
}

// Keeps the charts of one time axis on the same span and cursor, and draws its marks.

const LANE = 17, MAX_LANES = 3;
const TIME_STEPS = [1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200, 10800, 21600];

class Axis {
  constructor(section) {
    const find = selector => section.querySelector(selector);
    Object.assign(this, { section, from: 0, cursor: null, focus: null, width: 1 });
    this.to = this.seconds = Number(section.dataset.seconds);
    // Under --from the axis begins later than the recording, from whose start its labels count.
    this.skipped = Number(section.dataset.skipped);
    this.bar = find(".bar");
    this.lanes = find(".lanes");
    this.readout = find("output");
    this.charts = [...section.querySelectorAll(".chart")].map(figure => new Chart(this, figure));
    this.bar.hidden = find(".help").hidden = !this.charts.length;
    for (const button of section.querySelectorAll("[data-do]"))
      button.onclick = () => this.act(button.dataset.do);

    const more = find("label"), minor = section.querySelectorAll(".minor").length;
    section.classList.toggle("complete", minor === this.charts.length);
    more.hidden = !minor || minor === this.charts.length;
    more.lastElementChild.textContent = `${minor} more chart${minor === 1 ? "" : "s"}`;
    more.control.onchange = () => {
      section.classList.toggle("complete", more.control.checked);
      this.draw();
    };
    this.takeMarks(find("select"), find("template").content);
    const gravest = document.querySelector(`a.span[href="#${section.id}"]`);
    if (gravest) this.lead(gravest.dataset);
    this.draw();
  }

  takeMarks(menu, options) {
    this.marks = [...options.children].map(({ dataset, textContent: name }) => ({
      name, run: dataset.run, isRegion: "to" in dataset,
      from: Number(dataset.from), to: Number(dataset.to ?? dataset.from),
    }));
    [...options.children].forEach((option, i) => option.append(`, at ${this.label(this.marks[i].from, 1)}`));
    menu.append(options);
    menu.hidden = this.lanes.hidden = !this.marks.length;
    menu.onchange = () => menu.selectedIndex && this.visit(this.marks[menu.selectedIndex - 1]);

    // Regions that overlap lie below each other, and marks below them all.
    const ends = [], regions = this.marks.filter(mark => mark.isRegion);
    for (const region of regions.sort((a, b) => a.from - b.from)) {
      const free = ends.findIndex(end => end <= region.from);
      region.lane = free < 0 ? Math.min(ends.length, MAX_LANES - 1) : free;
      ends[region.lane] = Math.max(region.to, ends[region.lane] ?? 0);
    }
    this.marks.forEach(mark => { mark.lane ??= ends.length; });
    this.lanes.style.height = `${LANE * (ends.length + (regions.length < this.marks.length))}px`;
    this.lanes.onclick = event => {
      const mark = this.marksAt(this.timeAt(event.offsetX))
        .findLast(mark => mark.lane === Math.floor(event.offsetY / LANE));
      if (mark) this.visit(mark);
    };
  }

  label(time, decimals) { return elapsed(this.skipped + time, decimals); }

  xOf(time) {
    return clamp(LEFT + (time - this.from) / (this.to - this.from) * this.width, -1e6, 1e6);
  }

  timeAt(x) { return this.from + clamp((x - LEFT) / this.width, 0, 1) * (this.to - this.from); }

  marksInView() {
    return this.marks.filter(mark => mark.to >= this.from && mark.from <= this.to);
  }

  marksAt(time) {
    const reach = REACH * (this.to - this.from) / this.width;
    return this.marks.filter(mark => mark.from - reach <= time && time <= mark.to + reach);
  }

  ticks() {
    const least = (this.to - this.from) / this.width * 80, ticks = [];
    const step = least < 1 ? roundUp(least)
      : TIME_STEPS.find(step => step >= least) ?? 43200 * roundUp(Math.max(least / 43200, 1));
    for (let i = Math.ceil((this.skipped + this.from) / step); i * step <= this.skipped + this.to; i++)
      ticks.push([i * step - this.skipped, elapsed(i * step, decimalsFor(step))]);
    return ticks;
  }

  show(from, to) {
    const span = clamp(to - from, Math.min(0.001, this.seconds), this.seconds);
    this.from = clamp(from, 0, this.seconds - span);
    this.to = this.from + span;
    this.anchor = null;
    if (this.cursor < this.from || this.cursor > this.to) this.cursor = null;
    this.draw();
  }

  move(seconds) { this.show(this.from + seconds, this.to + seconds); }

  zoom(factor, time = this.cursor ?? (this.from + this.to) / 2) {
    this.show(time + (this.from - time) * factor, time + (this.to - time) * factor);
  }

  act(action) {
    const half = (this.to - this.from) / 2;
    if (action === "in" || action === "out") this.zoom(action === "in" ? 0.5 : 2);
    else if (action === "all") this.show(0, this.seconds);
    else this.move(action === "later" ? half : -half);
  }

  // The span follows a cursor that would leave it.
  step(direction) {
    const stride = direction * (this.to - this.from) / 50;
    const time = (this.cursor ?? (direction > 0 ? this.from : this.to)) + stride;
    if (time < this.from || time > this.to) this.move(10 * stride);
    this.point(clamp(time, this.from, this.to));
  }

  // Highlights a span, and shows it with some of what came before and after.
  visit({ from, to }) {
    const margin = (to - from) / 2 || this.seconds / 20;
    this.focus = { from, to };
    this.show(Math.max(from - margin, 0), Math.min(to + margin, this.seconds));
  }

  // Puts the charts that show a finding first, highlights its span, and returns the best chart.
  lead({ run, from, to, metrics }) {
    const wanted = metrics.split(" ");
    const rank = ({ figure: { dataset } }) =>
      dataset.run === run ? wanted.findIndex(name => dataset.metrics.split(" ").includes(name)) : -1;
    const leading = this.charts.filter(chart => rank(chart) >= 0).sort((a, b) => rank(a) - rank(b));
    this.charts.forEach(chart => chart.figure.classList.toggle("evidence", leading.includes(chart)));
    this.bar.after(...[...new Set([...leading, ...this.charts])].map(chart => chart.figure));
    this.focus = { from: Number(from), to: Number(to) };
    return leading[0];
  }

  showEvidence(finding) {
    const best = this.lead(finding);
    this.visit(this.focus);
    this.section.scrollIntoView();
    best?.plot.focus({ preventScroll: true });
  }

  // 'anchor' is where a drag began.
  point(cursor, anchor = null) {
    Object.assign(this, { cursor, anchor });
    const decimals = Math.min(decimalsFor((this.to - this.from) / 200), 3);
    const { clock, zone } = this.section.dataset;
    if (cursor === null) {
      this.readout.value = `${this.label(this.from, decimals)} to ${this.label(this.to, decimals)}`;
    } else {
      const wall = new Date(Math.round((Number(clock) + cursor) * 1000)).toISOString().slice(11, 23);
      this.readout.value = [`${this.label(cursor, decimals)} (${wall} ${zone})`,
        ...new Set(this.marksAt(cursor).map(mark => mark.name))].join(" · ");
    }
    this.charts.forEach(chart => chart.tell());
  }

  drawMarks() {
    const pen = penFor(this.lanes.firstElementChild), taken = [], right = LEFT + this.width;
    for (const mark of this.marksInView().sort((a, b) => a.from - b.from)) {
      const start = Math.max(this.xOf(mark.from), LEFT), y = mark.lane * LANE;
      const end = mark.isRegion ? Math.min(this.xOf(mark.to), right) : start;
      pen.fillStyle = ink("link");
      pen.globalAlpha = mark.isRegion ? 0.22 : 1;
      pen.fillRect(start, y, Math.max(end - start - 1, 1.5), LANE - 2);
      pen.globalAlpha = 1;

      const room = (mark.isRegion ? end : right + RIGHT) - start - 6;
      let name = mark.name.slice(0, 80);
      while (name.length > 1 && room > 12 && pen.measureText(name).width > room)
        name = `${name.slice(0, -2)}…`;
      if (room <= 12 || start < (taken[mark.lane] ?? 0)) continue;
      pen.fillStyle = ink("ink");
      pen.fillText(name, start + 4, y + LANE / 2 - 0.5);
      taken[mark.lane] = start + 6 + pen.measureText(name).width;
    }
  }

  draw() {
    this.width = Math.max(1, ...this.charts.map(chart => chart.width));
    this.charts.forEach(chart => chart.draw());
    this.drawMarks();
    this.point(this.cursor);
  }
}

// The points of one row of a legend, and what they add up to over a span.

const END = 0, MEAN = 1, LOW = 2, HIGH = 3, WEIGHT = 4, STRIDE = 5;

// A point lasts from the end of the one before, and has no mean if it is a gap.
class Curve {
  constructor(row, offset) {
    const bytes = Uint8Array.from(atob(row.dataset.points), byte => byte.charCodeAt(0));
    this.data = new Float32Array(bytes.buffer);
    this.length = this.data.length / STRIDE;
    this.offset = offset;
    this.row = row;
    this.button = row.querySelector("button");
    this.color = `c${row.dataset.color}`;
    row.style.setProperty("--color", `var(--${this.color})`);
  }

  get shown() { return this.button.ariaPressed === "true"; }
  get(index, field) { return this.data[index * STRIDE + field]; }
  end(index) { return this.get(index, END) + this.offset; }
  isGap(index) { return Number.isNaN(this.get(index, MEAN)); }

  // The indexes of the points that lie at least partly in a span.  One that merely touches it
  // counts only if it has no length.
  within(from, to) {
    let low = 1, high = this.length;
    while (low < high) {
      const middle = (low + high) >> 1;
      if (this.end(middle) < from) low = middle + 1; else high = middle;
    }
    const found = [];
    for (let i = low; i < this.length && this.end(i - 1) <= to; i++) {
      const touches = from < to && (this.end(i) === from || this.end(i - 1) === to);
      if (!this.isGap(i) && (!touches || this.end(i) === this.end(i - 1))) found.push(i);
    }
    return found;
  }

  // Takes in nearby points too, so that a spike that is too narrow to point at can be read.
  near(time, reach, isLevel) {
    const narrow = this.within(time - reach, time + reach)
      .filter(i => this.end(i) - this.end(i - 1) < reach);
    if (narrow.length) return narrow;
    return this.within(time, time).slice(0, 1).map(i => {
      const nearerStart = time - this.end(i - 1) < this.end(i) - time;
      return isLevel && nearerStart && !this.isGap(i - 1) ? i - 1 : i;
    });
  }

  sumUp(indexes, from = -Infinity, to = Infinity) {
    const sum = { low: Infinity, high: -Infinity, mean: 0, weight: 0 };
    for (const i of indexes) {
      const start = this.end(i - 1), end = this.end(i);
      const part = end > start ? (Math.min(end, to) - Math.max(start, from)) / (end - start) : 1;
      sum.weight += this.get(i, WEIGHT) * part;
      sum.mean += this.get(i, MEAN) * this.get(i, WEIGHT) * part;
      sum.low = Math.min(sum.low, this.get(i, LOW));
      if (this.get(i, HIGH) > sum.high) {
        sum.high = this.get(i, HIGH);
        sum.peakTime = (Math.max(start, from) + Math.min(end, to)) / 2;
      }
    }
    sum.mean /= sum.weight;
    return sum;
  }

  // The stretches between gaps, each as steps that are no narrower than 'grain'.
  stretches(from, to, grain) {
    const stretches = [];
    let last = -1;
    for (const i of this.within(from, to)) {
      if (i !== last + 1) stretches.push([]);
      const steps = stretches.at(-1), step = steps.at(-1);
      if (step && this.end(i) - this.end(step[0] - 1) <= grain) step.push(i);
      else steps.push([i]);
      last = i;
    }
    return stretches.map(steps => steps.map(step =>
      ({ start: this.end(step[0] - 1), end: this.end(step.at(-1)), ...this.sumUp(step) })));
  }
}

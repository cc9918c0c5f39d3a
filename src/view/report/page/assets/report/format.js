// Writes values and times as text.

const SCALES = {
  count: { first: 1, base: 1000, suffixes: ["", "k", "M", "G", "T", "P", "E"] },
  bits: { first: 1, base: 1000, suffixes: ["", "k", "M", "G", "T", "P", "E"] },
  bytes: { first: 1, base: 1024, suffixes: [" B", " KiB", " MiB", " GiB", " TiB", " PiB", " EiB"] },
  ns: { first: 1, base: 1000, suffixes: [" ns", " µs", " ms", " s"] },
  share: { first: 0.01, base: 1, suffixes: ["%"] },
};

const clamp = (value, low, high) => Math.max(low, Math.min(value, high));

function unitFor(scale, size) {
  let step = 0;
  const unit = () => scale.first * scale.base ** step;
  while (step + 1 < scale.suffixes.length && size >= unit() * scale.base * 0.9995) step++;
  return [unit(), scale.suffixes[step]];
}

function human(scale, value) {
  if (!Number.isFinite(value)) return "–";
  const [unit, suffix] = unitFor(scale, Math.abs(value));
  const size = value / unit;
  return (size === 0 || Math.abs(size) >= 999.5 ? size.toFixed(0) : size.toPrecision(3)) + suffix;
}

// 1, 2 or 5 times a power of ten.
function roundUp(least) {
  const power = 10 ** Math.floor(Math.log10(least));
  return power * ([1, 2, 5].find(digit => digit * power * 1.0001 >= least) ?? 10);
}

function elapsed(seconds, decimals) {
  seconds = Number(Math.max(seconds, 0).toFixed(decimals));
  const rest = (seconds % 60).toFixed(decimals), minutes = Math.floor(seconds / 60);
  if (!minutes) return `${rest} s`;
  const two = text => (Number(text) < 10 ? "0" : "") + text;
  const tail = Number(rest) || decimals ? `${two(rest)}s` : "";
  if (minutes < 60) return `${minutes}m${tail}`;
  return `${Math.floor(minutes / 60)}h${two(minutes % 60)}m${tail}`;
}

const decimalsFor = step => clamp(Math.ceil(-Math.log10(step) - 1e-9), 0, 6);

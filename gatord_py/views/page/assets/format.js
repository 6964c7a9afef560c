const TIME_UNITS = [
  [1, "ns"],
  [1e3, "µs"],
  [1e6, "ms"],
  [1e9, "s"],
];

/** The unit that suits a time: [nanoseconds in it, its name]. */
const timeUnit = (ns) => TIME_UNITS.findLast(([size]) => Math.abs(ns) >= 0.9995 * size) ?? TIME_UNITS[0];

/** Three digits and a unit, as the command line writes it. */
function duration(ns) {
  const [size, unit] = timeUnit(ns);
  const value = ns / size;
  return `${size > 1 && Math.abs(value) < 999.5 ? value.toPrecision(3) : count(Math.round(value))} ${unit}`;
}

const count = new Intl.NumberFormat("en").format;
const amount = (number) =>
  number.toLocaleString("en", Math.abs(number) < 1000 ? { maximumSignificantDigits: 4 } : { maximumFractionDigits: 0 });
const percent = (fraction) => `${(100 * fraction).toFixed(1)}%`;

/** Cuts the middle out of a long name, since both of its ends tell it from others. */
const shortened = (text, most) =>
  text.length <= most ? text : `${text.slice(0, Math.floor(most / 2))}…${text.slice(1 - Math.ceil(most / 2))}`;

/** [least, greatest] */
const extent = (values) =>
  values.reduce(([low, high], value) => [Math.min(low, value), Math.max(high, value)], [Infinity, -Infinity]);

const clamp = (value, least, greatest) => Math.max(Math.min(value, greatest), least);

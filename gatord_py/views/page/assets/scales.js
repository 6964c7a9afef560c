// A scale turns values into pixels with `at`, and has `ticks`: {value, label}.

/** The multiples of a round step, at most about `most` of them. */
function roundValues(from, to, most) {
  const power = 10 ** Math.floor(Math.log10((to - from) / most));
  const step = power * [1, 2, 5, 10].find((factor) => (to - from) / (power * factor) <= most);
  const first = Math.ceil(from / step);
  return Array.from({ length: Math.floor(to / step) - first + 1 }, (_, at) => (first + at) * step + 0);
}

const tickNumber = (value) => value.toLocaleString("en", { maximumSignificantDigits: 14 });

function linearScale([from, to], pixels, ticks) {
  return {
    from,
    to,
    pixels,
    ticks,
    at: (value) => ((value - from) / (to - from)) * pixels,
    valueAt: (pixel) => from + (pixel / pixels) * (to - from),
  };
}

function numberScale([from, to], pixels, mostTicks) {
  const label = (value) => value.toLocaleString("en", { notation: "compact", maximumSignificantDigits: 4 });
  return linearScale(
    [from, to],
    pixels,
    roundValues(from, to, mostTicks).map((value) => ({ value, label: label(value) })),
  );
}

function timeScale([from, to], pixels, mostTicks) {
  const long = [
    [3600e9, "h"],
    [60e9, "min"],
  ].find(([size]) => to - from > 5 * size);
  const [size, unit] = long ?? timeUnit(Math.max(-from, to) / 2);
  const ticks = roundValues(from / size, to / size, mostTicks).map((value) => ({
    value: value * size,
    label: `${tickNumber(value)} ${unit}`,
  }));
  return linearScale([from, to], pixels, ticks);
}

function logTimeScale([from, to], pixels, mostTicks) {
  const powers = Array.from({ length: 14 }, (_, power) => 10 ** power);
  const within = (factors) =>
    powers.flatMap((power) => factors.map((factor) => factor * power)).filter((value) => value >= from && value <= to);
  const values = within([1, 2, 5]).length <= mostTicks ? within([1, 2, 5]) : within([1]);
  const ticks = values
    .filter((_, at) => at % Math.ceil(values.length / mostTicks) === 0)
    .map((value) => ({ value, label: `${tickNumber(value / timeUnit(value)[0])} ${timeUnit(value)[1]}` }));
  return {
    ticks,
    pixels,
    isLog: true,
    at: (value) => (Math.log(Math.max(value, from) / from) / Math.log(to / from)) * pixels,
  };
}

/** Whether one outlier would flatten all the rest on a linear scale. */
const needsLogScale = ([least, greatest]) => greatest > 20 * Math.max(least, 1);

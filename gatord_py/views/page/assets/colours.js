// Colours. In charts that share an axis, one colour means one thing.

const PALETTE = ["#6c9ce8", "#eda063", "#5dbb90", "#d488c3", "#a598ec", "#d4b64e", "#5cbccb", "#e38884"];
const NEUTRAL = "#8793a3"; // of what belongs to no one run or layer
const GOLDEN_ANGLE = 137.5; // steps of it around the colour wheel never meet

/** For layers, of which there are too many for each to have its own. */
const paletteAt = (index) => (index < 0 ? NEUTRAL : PALETTE[index % PALETTE.length]);

/** No two indices have the same one. */
const distinctColour = (index) => PALETTE[index] ?? `hsl(${(index * GOLDEN_ANGLE) % 360} 55% 42%)`;

const swatch = (colour) => el("i", { class: "swatch", style: `background:${colour}` });

// Each function gives a class that sets the CSS variable --colour (theme.css).

const HUES = 7;
const STATE_COLOURS = new Map([
  ["RUNNABLE", "good"],
  ["BLOCKED", "critical"],
  ["WAITING", "hue0"],
  ["TIMED_WAITING", "hue2"],
]);

function hue(index) {
  return `hue${index % HUES}`;
}

function toneOr(tone, colour) {
  return tone && tone !== "neutral" ? tone : colour;
}

/** A thread state has the same colour wherever it appears. */
function stateColour(label, otherwise = "neutral") {
  return STATE_COLOURS.get(label.toUpperCase().replace(" ", "_")) ?? otherwise;
}

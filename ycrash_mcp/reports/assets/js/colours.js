// A colour is a class that sets the CSS variable --colour (theme.css).

const HUES = 7;
const STATE_COLOURS = new Map([
  ["RUNNABLE", "good"],
  ["BLOCKED", "critical"],
  ["WAITING", "hue0"],
  ["TIMED_WAITING", "hue2"],
]);

const huesByLabel = new Map();

function hue(index) {
  return `hue${index % HUES}`;
}

/** A label keeps its hue from chart to chart, unless an earlier series of the chart has taken it. */
function seriesHues(labels) {
  const known = labels.map((label) => huesByLabel.get(label));
  const free = [...Array(HUES + labels.length).keys()].filter((index) => !known.includes(index));
  return labels.map((label, at) => {
    const index = known[at] !== undefined && known.indexOf(known[at]) === at ? known[at] : free.shift();
    if (!huesByLabel.has(label)) huesByLabel.set(label, index);
    return hue(index);
  });
}

function toneOr(tone, colour) {
  return tone && tone !== "neutral" ? tone : colour;
}

/** A thread state has the same colour wherever it appears. */
function stateColour(label, otherwise = "neutral") {
  return STATE_COLOURS.get(label.toUpperCase().replace(" ", "_")) ?? otherwise;
}

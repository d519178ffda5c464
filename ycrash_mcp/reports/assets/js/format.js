// Numbers in words. Sizes and durations read as they do in the findings (units.py).

const SIZES = ["bytes", "KB", "MB", "GB", "TB"].map((name, power) => ({
  name,
  size: 1024 ** power,
  least: 1,
}));
const DURATIONS = [
  { name: "ms", size: 1, least: 1 },
  { name: "s", size: 1000, least: 1 },
  { name: "min", size: 60_000, least: 2 },
  { name: "h", size: 3_600_000, least: 2 },
  { name: "days", size: 86_400_000, least: 2 },
];
const WHOLE = new Intl.NumberFormat("en-US", { maximumFractionDigits: 0, roundingMode: "halfEven" });
const SHORT = new Intl.NumberFormat("en-US", { maximumSignificantDigits: 3, roundingMode: "halfEven" });
const HUNDREDTHS = new Intl.NumberFormat("en-US", { maximumFractionDigits: 2 });
const EXACT = new Intl.NumberFormat("en-US", { maximumFractionDigits: 6 });

/** The multiple of `unit` that suits a value, such as MB. */
function multipleFor(value, unit) {
  const multiples = { bytes: SIZES, ms: DURATIONS }[unit];
  if (!multiples) return { name: unit === "percent" ? "%" : "", size: 1 };
  return multiples.findLast(({ size, least }) => Math.abs(value) >= size * least) ?? multiples[0];
}

/** [number, unit]: ["1.5", "KB"]. */
function valueParts(value, unit = "text") {
  if (value == null) return ["–", ""];
  if (typeof value === "string" || unit === "text" || unit === "code") return [String(value), ""];
  const { name, size } = multipleFor(value, unit);
  const number = value / size;
  if (unit === "percent") return [percentNumber(number), name];
  if (unit === "number" && Math.abs(number) >= 1) return [HUNDREDTHS.format(number), name];
  return [shortNumber(number), name];
}

/** Rounds as Python does: a true tie such as 56.25 to even, and a seeming one such as 2.675 by its bits. */
function shortNumber(number) {
  if (Math.abs(number) >= 100) return WHOLE.format(number);
  return SHORT.format(Number.isInteger(number * 1024) ? number : Number(number.toPrecision(3)));
}

/** Rounding never turns nearly all into all, or a little into none. */
function percentNumber(number) {
  if (number > 0 && number < 0.01) return "<0.01";
  return HUNDREDTHS.format(number < 100 ? Math.min(number, 99.99) : number);
}

function withUnit(number, name) {
  return name === "" || name === "%" ? number + name : `${number} ${name}`;
}

function valueText(value, unit) {
  return withUnit(...valueParts(value, unit));
}

function shareText(part, whole) {
  const share = whole > 0 ? (100 * part) / whole : 0;
  if (share > 0 && share < 0.1) return "<0.1%";
  return share >= 100 ? "100%" : `${Math.min(share, 99.9).toFixed(1)}%`;
}

function counted(count, noun) {
  return `${WHOLE.format(count)} ${noun}${count === 1 ? "" : "s"}`;
}

function sum(numbers) {
  return numbers.reduce((total, number) => total + number, 0);
}

/** Math.max(...numbers) would overflow the stack on a long series. */
function largest(numbers, floor = 0) {
  return numbers.reduce(
    (most, number) => (typeof number === "number" && number > most ? number : most),
    floor,
  );
}

// Java names, which are long, and whose packages matter least.

const PACKAGE = /(?<![\w$.\/-])((?:[a-z][a-z0-9_]*\.)+)(?=[A-Z$_])/g;
const JDK_FRAME = /^(?:at )?(?:java|javax|jdk|sun|com\.sun)\./;

/** The whole text, with its packages dimmed and with places to wrap. */
function codeName(text) {
  const parts = text.split(PACKAGE);
  return el(
    "code",
    parts.map((part, index) => (index % 2 ? [el("span.package", part), el("wbr")] : wrappable(part))),
  );
}

function wrappable(text) {
  return text.split(/(?=[($])/).map((piece, index) => [index > 0 && el("wbr"), piece]);
}

/** `java.util.Map$Entry` is `Map$Entry`. */
function shortName(text) {
  return text.replace(PACKAGE, "");
}

function clipped(text, length) {
  const letters = [...text];
  if (letters.length <= length) return text;
  // Names in a pool differ at the end.
  const tail = Math.floor(length / 3);
  return `${letters.slice(0, length - tail - 1).join("")}…${letters.slice(-tail).join("")}`;
}

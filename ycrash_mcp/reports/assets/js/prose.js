// Typesets the findings, which the page already holds as plain text.

const FLAG = /(?<![^\s(])(-[XD][^\s()]*[^\s().,;:])/;
const DOTTED_NAME = /(?<!\S)(\S*[A-Za-z]\.[A-Za-z]\S*)/;
const SPACE_BEFORE_UNIT = /(?<=\d) (?=(?:[KMGT]B|ms|s|min|h)\b)/g;
const QUOTED_COMMAND = /`([^`]+)`/;

function typesetFindings() {
  for (const line of document.querySelectorAll(".finding :is(h1, h3, dd)")) {
    const text = line.textContent.replace(SPACE_BEFORE_UNIT, "\u00a0");
    // Elsewhere than in advice, a backtick is part of somebody's name.
    const parts = line.matches(".advice") ? text.split(QUOTED_COMMAND) : [text];
    fill(
      line,
      alternately(parts, typesetProse, (command) => el("code", command)),
    );
  }
}

function typesetProse(text) {
  const named = (part) =>
    alternately(part.split(DOTTED_NAME), String, (name) => el("span.unbroken", dimPackages(name)));
  return alternately(text.split(FLAG), named, (flag) => el("code", flag));
}

// Typesets the findings, which the page already holds as plain text.

const FLAG = /(?<![^\s(])(-[XD][^\s()]*[^\s().,;:])/;
const SPACE_BEFORE_UNIT = /(?<=\d) (?=(?:[KMGT]B|ms|s|min|h)\b)/g;
const QUOTED_COMMAND = /`([^`]+)`/;

function typesetFindings() {
  for (const line of document.querySelectorAll(".finding :is(h1, h3, dd)")) {
    const flagged = (part) => alternately(part.split(FLAG), dimPackages, (flag) => el("code", flag));
    const text = line.textContent.replace(SPACE_BEFORE_UNIT, "\u00a0");
    // Elsewhere than in advice, a backtick is part of somebody's name.
    const parts = line.matches(".advice") ? text.split(QUOTED_COMMAND) : [text];
    fill(
      line,
      alternately(parts, flagged, (command) => el("code", command)),
    );
  }
}

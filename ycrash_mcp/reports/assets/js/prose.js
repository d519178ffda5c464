// Typesets the findings, which the page already holds as plain text.

const FLAG = /(?<![^\s(])(-[XD][^\s()]*[^\s().,;:])/;
const QUOTED_COMMAND = /`([^`]+)`/;

function typesetFindings() {
  for (const line of document.querySelectorAll(".finding :is(h1, h3, dd)")) {
    const flagged = (text) => alternately(text.split(FLAG), dimPackages, (flag) => el("code", flag));
    // Elsewhere than in advice, a backtick is part of somebody's name.
    const parts = line.matches(".advice") ? line.textContent.split(QUOTED_COMMAND) : [line.textContent];
    fill(
      line,
      alternately(parts, flagged, (command) => el("code", command)),
    );
  }
}

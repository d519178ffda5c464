// Drawings that are laid out in pixels follow their element's width, on screen and on paper.

const PRINT_WIDTH = 700;
const drawings = new Map();

function drawToWidth(element, draw) {
  drawings.set(element, { draw, width: 0 });
}

function startRedrawing() {
  let isPrinting = false;
  const redraw = () => {
    const widths = [...drawings.keys()].map((element) => (isPrinting ? PRINT_WIDTH : element.clientWidth));
    [...drawings.values()].forEach((drawing, index) => {
      if (widths[index] && widths[index] !== drawing.width) drawing.draw((drawing.width = widths[index]));
    });
  };
  const setPrinting = (value) => () => {
    isPrinting = value;
    redraw();
  };
  addEventListener("beforeprint", setPrinting(true));
  addEventListener("afterprint", setPrinting(false));
  // A frame later, because drawing changes heights, which an observer may not do.
  new ResizeObserver(() => requestAnimationFrame(redraw)).observe(document.querySelector("main"));
  redraw();
}

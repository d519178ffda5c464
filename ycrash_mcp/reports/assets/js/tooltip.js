// The page's one read-out, beside the pointer or the focused item.

let tooltip;

function showTip(x, y, ...content) {
  if (!tooltip) {
    tooltip = document.body.appendChild(el("div.tip", { role: "status" }));
    addEventListener("keydown", ({ key }) => key === "Escape" && hideTip());
  }
  fill(tooltip, content).hidden = false;
  const { offsetWidth: width, offsetHeight: height } = tooltip;
  const left = x + width + 24 < document.documentElement.clientWidth ? x + 14 : x - width - 14;
  const top = y + height + 24 < innerHeight ? y + 14 : y - height - 14;
  tooltip.style.translate = `${scrollX + Math.max(left, 8)}px ${scrollY + Math.max(top, 8)}px`;
}

function hideTip() {
  if (tooltip) tooltip.hidden = true;
}

function tipRow(colour, label, value) {
  return el("p.row", colour && el(`i.dot.${colour}`), el("span", label), el("b", value));
}

/** Attributes that give an element a read-out on hover and on keyboard focus. */
function tipped(content) {
  return {
    onpointermove: (event) => showTip(event.clientX, event.clientY, content()),
    onpointerleave: hideTip,
    onblur: hideTip,
    onfocus: ({ target }) => {
      const { left, bottom } = target.getBoundingClientRect();
      if (target.matches(":focus-visible")) showTip(left, bottom - 8, content());
    },
  };
}

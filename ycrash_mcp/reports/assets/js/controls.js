// Controls that several blocks share.

// A button that hides so few items saves no room.
const FEW_MORE = 3;

/** Calls `onSearch` with the lower-cased words, all of which a result must contain. */
function searchBox(label, onSearch) {
  const oninput = ({ target }) => onSearch(target.value.toLowerCase().split(/\s+/).filter(Boolean));
  return el("input", {
    type: "search",
    placeholder: label,
    "aria-label": label,
    spellcheck: "false",
    oninput,
  });
}

function legendKey(colour, label) {
  return el("span.key", el(`i.dot.${colour}`), label);
}

function toggleButton(selector, isPressed, onToggle, ...content) {
  const onclick = () => {
    button.setAttribute("aria-pressed", (isPressed = !isPressed));
    onToggle(isPressed);
  };
  const button = el(selector, { "aria-pressed": isPressed, onclick }, content);
  return button;
}

/** A details element whose content is made when it is first opened. */
function disclosure(summary, isOpen, makeContent) {
  const load = () => details.childElementCount === 1 && details.append(...makeContent());
  const details = el("details", { open: isOpen ? "" : null, ontoggle: load }, summary);
  if (isOpen) load();
  return details;
}

/**
 * Fills `list` a part at a time, so that thousands of items cost nothing until they are asked for.
 * `leftOut` counts the items that the analyzer did not put in the report.
 */
function pager(list, drawItem, { noun, first, leftOut = 0, all }) {
  let items = [];
  let shown = 0;
  const status = el("span", { role: "status" });
  const more = el("button", { onclick: () => extend(Math.min(Math.max(shown * 3, 50), 500)) }, "Show more");
  const footer = el("p.pager", status, more);

  function extend(count) {
    list.append(...items.slice(shown, shown + count).map((item) => drawItem(item)));
    shown = Math.min(shown + count, items.length);
    const isFiltered = items.length < all;
    const found = counted(items.length, isFiltered ? `matching ${noun}` : noun);
    const rest = leftOut > 0 ? `. This page leaves out ${WHOLE.format(leftOut)} more.` : "";
    status.textContent = (shown < items.length ? `${WHOLE.format(shown)} of ${found}` : found) + rest;
    more.hidden = shown === items.length;
    footer.hidden = more.hidden && !isFiltered && !rest;
  }

  function show(newItems) {
    const count = Math.max(
      Math.min(shown, 100),
      newItems.length <= first + FEW_MORE ? newItems.length : first,
    );
    [items, shown] = [newItems, 0];
    list.replaceChildren();
    extend(count);
  }

  return { footer, show };
}

// A treemap: area is value, and a tile with room shows its children inside.

const TILE_HEAD = 22;
const TILE_INSET = 3;
const TILE_LEVELS = 7;

function drawTreemap(block) {
  return zoomableTree(block, "div.treemap", (here, width, tile) => {
    const height = width < 520 ? 340 : 400;

    function tiles(parent, box, path, inherited) {
      const nodes = (parent.children ?? [])
        .filter(({ value }) => value > 0)
        .sort((a, b) => b.value - a.value);
      // What the parent holds beyond its listed children keeps its share of the room.
      const rest = parent.value - sum(nodes.map(({ value }) => value));
      const boxes = squarify([...nodes.map(({ value }) => value), ...(rest > 0 ? [rest] : [])], box);
      return nodes.map((node, index) =>
        nodeTiles(node, boxes[index], [...path, node], inherited ?? hue(index)),
      );
    }

    function nodeTiles(node, { x, y, w, h }, path, inherited) {
      if (w < 3 || h < 3) return null;
      const colour = toneOr(node.tone, inherited);
      const isNested = node.children && path.length < TILE_LEVELS && w > 90 && h > 70;
      const style = {
        left: portion(x, width),
        top: portion(y, height),
        width: portion(w, width),
        height: portion(h, height),
      };
      const words = w > 58 &&
        h > 20 && [
          el("b", shortName(node.label)),
          el("span", valueText(node.value, block.unit)),
          w > 400 && node.note && el("span.aside", node.note),
        ];
      const layout = isNested || h < 40 ? "inline" : "stacked";
      const inner = {
        x: x + TILE_INSET,
        y: y + TILE_HEAD,
        w: w - 2 * TILE_INSET,
        h: h - TILE_HEAD - TILE_INSET,
      };
      return [
        tile(`button.${colour}.${layout}.level${Math.min(path.length, 5)}`, path, style, words),
        isNested && tiles(node, inner, path, colour),
      ];
    }

    const leaf = !here.children && el("p.empty", "This page has no finer detail for it.");
    return el(
      "div",
      { style: { height: `${height}px` } },
      leaf || tiles(here, { x: 0, y: 0, w: width, h: height }, []),
    );
  });
}

/** Splits a box in proportion to `values`, keeping the parts near square (Bruls, Huizing and van Wijk). */
function squarify(values, { x, y, w, h }) {
  const scale = (w * h) / sum(values);
  const areas = values.map((value) => value * scale);
  const boxes = [];
  while (boxes.length < areas.length) {
    const isColumn = w >= h;
    const side = Math.max(isColumn ? h : w, 1e-9);
    const row = squarestRow(areas, boxes.length, side);
    const thickness = sum(row) / side;
    let along = isColumn ? y : x;
    for (const area of row) {
      const length = area / thickness;
      boxes.push(
        isColumn ? { x, y: along, w: thickness, h: length } : { x: along, y, w: length, h: thickness },
      );
      along += length;
    }
    if (isColumn) [x, w] = [x + thickness, w - thickness];
    else [y, h] = [y + thickness, h - thickness];
  }
  return boxes;
}

/** Takes areas from `first` on, for as long as each makes the row's worst aspect ratio better. */
function squarestRow(areas, first, side) {
  let [total, least, most, best, end] = [0, Infinity, 0, Infinity, first];
  for (; end < areas.length; end++) {
    [total, least, most] = [total + areas[end], Math.min(least, areas[end]), Math.max(most, areas[end])];
    const squared = (total / side) ** 2;
    const worst = Math.max(most / squared, squared / least);
    if (worst > best) break;
    best = worst;
  }
  return areas.slice(first, end);
}

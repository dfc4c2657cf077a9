// Whatever comes from the daemon enters the document through these, as text and never as markup.

export const element = (id) => document.getElementById(id);

export function make(tag, properties = {}, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  node.append(...children.filter((child) => child || child === 0));
  return node;
}

// Text is replaced only when it changes, so that it can be selected and copied.
export function put(node, text) {
  if (node.textContent !== String(text)) node.textContent = text;
}

const shownIn = new WeakMap();

// Builds a node's children anew only when `data` has changed, so that a tap does not land on one that is gone.
export function show(node, data, build) {
  const key = JSON.stringify(data);
  if (shownIn.get(node) !== key) node.replaceChildren(...build(data).filter(Boolean));
  shownIn.set(node, key);
}

// `choices` are [value, text]. The choice stays as long as it is on offer.
export function offer(select, choices) {
  const chosen = select.length ? select.value : null;
  show(select, choices, () => choices.map(([value, text]) => make("option", { value }, text)));
  if (choices.some(([value]) => value === chosen)) select.value = chosen;
}

// Rows of [name, text, class], each written in place.
export function showValues(list, rows) {
  show(
    list,
    rows.map(([name]) => name),
    (names) => names.map((name) => make("div", {}, make("dt", { title: name }, name), make("dd"))),
  );
  list.querySelectorAll("dd").forEach((node, index) => {
    put(node, rows[index][1]);
    node.className = rows[index][2] ?? "";
  });
}

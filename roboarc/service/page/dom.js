// Builds elements from text, never from markup, and patches the page in place.

const NOT_DRAWN = ["open", "aria-disabled"]; // The user folds, and presses.js dims.
const SVG = "http://www.w3.org/2000/svg";
const SVG_TAGS = ["svg", "g", "path", "circle", "text"];

/** An element. `name` may have classes, as in "p.muted". What is null or false is left out. */
export function h(name, attributes, ...children) {
  const [tag, ...classes] = name.split(".");
  const element = SVG_TAGS.includes(tag) ? document.createElementNS(SVG, tag) : document.createElement(tag);
  element.classList.add(...classes);
  for (const [key, value] of Object.entries(attributes)) {
    if (given(value)) element.setAttribute(key, value === true ? "" : value);
  }
  element.append(...children.flat().filter(given));
  return element;
}

export const more = (count) => count > 0 && h("p.muted", {}, `…and ${count} more`);

/** Make `parent` hold `wanted`. Elements stay, so that neither a press nor the focus is lost. */
export function patch(parent, wanted) {
  const unused = [...parent.childNodes];
  const pairs = wanted.flat().filter(given).map((fresh) => {
    const at = unused.findIndex((old) => old.nodeName === fresh.nodeName && key(old) === key(fresh));
    return [at < 0 ? fresh : unused.splice(at, 1)[0], fresh];
  });
  unused.forEach((old) => old.remove());
  pairs.forEach(([kept, fresh], at) => {
    if (kept !== fresh) update(kept, fresh);
    if (parent.childNodes[at] !== kept) parent.insertBefore(kept, parent.childNodes[at] ?? null);
  });
}

function update(old, fresh) {
  if (old instanceof Text) {
    if (old.data !== fresh.data) old.data = fresh.data;
    return;
  }
  for (const name of new Set([...old.getAttributeNames(), ...fresh.getAttributeNames()])) {
    const value = fresh.getAttribute(name);
    if (NOT_DRAWN.includes(name) || value === old.getAttribute(name)) continue;
    if (value === null) old.removeAttribute(name);
    else old.setAttribute(name, value);
  }
  patch(old, [...fresh.childNodes]);
}

// A button is never reused for another action, or a press begun on Pause could end on Continue.
const key = (node) => node.dataset?.key ?? node.dataset?.action;
const given = (value) => value !== undefined && value !== null && value !== false;

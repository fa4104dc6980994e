// Changes what is on the page into what was just drawn. Nodes stay, and so do the focus, scroll
// positions and open <details>.

// Siblings are matched by their `data-key`, and otherwise by kind, in order.
const identity = (node) => `${node.nodeName} ${node.dataset?.key ?? ''}`;

function patchAttributes(node, wanted) {
  for (const name of new Set([...node.getAttributeNames(), ...wanted.getAttributeNames()])) {
    const value = wanted.getAttribute(name);
    if (name === 'open' || value === node.getAttribute(name)) continue;
    if (value === null) {
      node.removeAttribute(name);
    } else if (name === 'style') {
      node.style.cssText = value;  // The Content-Security-Policy refuses the attribute.
    } else {
      node.setAttribute(name, value);
    }
  }
}

function patchNode(node, wanted) {
  if (node.nodeType === Node.TEXT_NODE) {
    if (node.data !== wanted.data) node.data = wanted.data;
  } else {
    patchAttributes(node, wanted);
    patchChildren(node, wanted);
  }
  return node;
}

function patchChildren(parent, wanted) {
  const unused = new Map();
  for (const node of parent.childNodes) {
    if (!unused.has(identity(node))) unused.set(identity(node), []);
    unused.get(identity(node)).push(node);
  }
  const children = [...wanted.childNodes].map((child) => {
    const node = unused.get(identity(child))?.shift();
    return node ? patchNode(node, child) : child;
  });
  for (const node of [...unused.values()].flat()) node.remove();
  let next = parent.firstChild;
  for (const child of children) {
    if (child === next) {
      next = next.nextSibling;
    } else {
      parent.insertBefore(child, next);
    }
  }
}

// As `parent.replaceChildren(...children)`.
export function patch(parent, children) {
  const wanted = document.createDocumentFragment();
  wanted.append(...children);
  const focused = document.activeElement;
  patchChildren(parent, wanted);
  // A node that has moved among its siblings has lost it.
  if (focused !== document.activeElement) focused?.focus({preventScroll: true});
}

// Views describe the page with `h`, and `render` changes only what differs, which keeps focus,
// selection and scrolling. A string is only ever a text node: nothing here parses markup.

const SVG = "http://www.w3.org/2000/svg";
const LIVE_PROPERTIES = ["value", "checked"];

/** @type {WeakMap<Node, { key: string, source: VNode | string }>} */
const drawn = new WeakMap();
let provisionalViews = 0;

/**
 * Describes an element. Besides attributes and `on…` handlers, `props` takes `key` (its identity
 * among its siblings), `vars` (CSS variables) and `mount` (called once it is in the document).
 * @param {string} selector A tag with classes, such as `a.row.active`.
 * @param {Record<string, any> | null} [props]
 * @param {...Child} children
 * @returns {VNode}
 */
export function h(selector, props, ...children) {
  const [tag, ...classes] = selector.split(".");
  const name = [...classes, props?.class].filter(Boolean).join(" ");
  return { tag, props: { ...props, class: name || null }, children: flatten(children) };
}

/**
 * @param {Element} parent
 * @param {...Child} children
 */
export function render(parent, ...children) {
  /** @type {(() => void)[]} */
  const mounts = [];
  patchChildren(parent, flatten(children), mounts);
  for (const mount of mounts) mount();
}

/**
 * Remembers the view of each immutable object, so that `render` skips it.
 * @template {object} T
 * @param {(item: T) => VNode} view
 * @returns {(item: T) => VNode}
 */
export function memo(view) {
  const views = new WeakMap();
  return (item) => {
    const before = provisionalViews;
    const node = views.get(item) ?? view(item);
    if (provisionalViews === before) views.set(item, node);
    return node;
  };
}

/** Says that the view being described waits for something, so that no `memo` around it keeps it. */
export function markProvisional() {
  provisionalViews += 1;
}

/**
 * An absent child keeps its place, so that its siblings keep their identity.
 * @param {Child[]} children
 * @returns {VNode["children"]}
 */
function flatten(children) {
  return children.flatMap((child) => {
    if (Array.isArray(child)) return flatten(child);
    return typeof child === "number" ? String(child) : child || null;
  });
}

/**
 * @param {Element} parent
 * @param {VNode["children"]} children
 * @param {(() => void)[]} mounts
 */
function patchChildren(parent, children, mounts) {
  /** @type {Map<string, VNode | string>} */
  const wanted = new Map();
  children.forEach((child, place) => {
    if (typeof child === "string") wanted.set(`#${place}`, child);
    else if (child) wanted.set(`${child.tag} ${child.props.key ?? `#${place}`}`, child);
  });
  const kept = new Map();
  for (const node of [...parent.childNodes]) {
    const key = drawn.get(node)?.key;
    if (key && wanted.has(key)) kept.set(key, node);
    else node.remove();
  }
  let next = parent.firstChild;
  for (const [key, source] of wanted) {
    const node = kept.get(key) ?? create(parent, source, mounts);
    patch(node, source, mounts);
    drawn.set(node, { key, source });
    if (node === next) next = node.nextSibling;
    else parent.insertBefore(node, next);
  }
}

/**
 * @param {Element} parent
 * @param {VNode | string} source
 * @param {(() => void)[]} mounts
 */
function create(parent, source, mounts) {
  if (typeof source === "string") return new Text();
  const isSvg = source.tag === "svg" || parent.namespaceURI === SVG;
  const element = isSvg
    ? document.createElementNS(SVG, source.tag)
    : document.createElement(source.tag);
  if (source.props.mount) mounts.push(() => source.props.mount(element));
  return element;
}

/**
 * @param {any} node
 * @param {VNode | string} source
 * @param {(() => void)[]} mounts
 */
function patch(node, source, mounts) {
  const before = drawn.get(node)?.source;
  if (before === source) return;
  if (typeof source === "string") {
    // Appending keeps a selection in text that is still streaming.
    if (source.startsWith(node.data)) node.appendData(source.slice(node.length));
    else node.data = source;
    return;
  }
  patchChildren(node, source.children, mounts);
  const old = typeof before === "object" ? before.props : {};
  for (const name of Object.keys({ ...old, ...source.props })) {
    const value = source.props[name];
    if (LIVE_PROPERTIES.includes(name)) {
      if (node[name] !== value || !(name in old)) node[name] = value;
    } else if (value !== old[name]) {
      setProp(node, name, value);
    }
  }
}

/**
 * @param {any} element
 * @param {string} name
 * @param {any} value
 */
function setProp(element, name, value) {
  if (name === "key" || name === "mount") return;
  if (name === "vars") {
    for (const variable in value) element.style.setProperty(`--${variable}`, value[variable]);
  } else if (name.startsWith("on")) {
    element[name] = value ?? null;
  } else if (typeof value === "boolean" && !name.startsWith("aria-")) {
    element.toggleAttribute(name, value);
  } else if (value === null || value === undefined) {
    element.removeAttribute(name);
  } else {
    element.setAttribute(name, value);
  }
}

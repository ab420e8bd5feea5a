// This origin's storage. Where the browser refuses it, values last as long as the tab.

/** @type {Map<string, string | null>} */
const unsaved = new Map();

/** @param {string} name */
export const storageKey = (name) => `downbeat:${name}`;

/** @param {string} name */
export function recall(name) {
  if (unsaved.has(name)) return unsaved.get(name) ?? null;
  try {
    return localStorage.getItem(storageKey(name));
  } catch {
    return null;
  }
}

/**
 * @param {string} name
 * @param {string | null} value
 */
export function remember(name, value) {
  try {
    if (value === null) localStorage.removeItem(storageKey(name));
    else localStorage.setItem(storageKey(name), value);
    unsaved.delete(name);
  } catch {
    unsaved.set(name, value);
  }
}

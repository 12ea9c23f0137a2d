// Small helpers for the page.

export const $ = (selector, root = document) => root.querySelector(selector);
export const $$ = (selector, root = document) => [...root.querySelectorAll(selector)];

export function make(tag, properties, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children);
  return element;
}

export const isTextField = (element) => element?.matches("textarea, select, input:not([type=checkbox], [type=radio])");

// For the browser's storage, which may be forbidden or full.
export function attempt(action) {
  try {
    return action();
  } catch {
    return null;
  }
}

// The notes on marked passages are answers of another kind. This draws nothing, and lends them to spans.js.

export const notesByItem = new Map();

export function mount(element, question) {
  notesByItem.set(element.dataset.item, question);
  return () => {};
}

// Free text, saved at each pause in typing.

const PAUSE = 1000;

export function mount(field, question) {
  field.oninput = () => question.give(field.value, { delay: PAUSE });
  // It may have been typed in before this script arrived, or handed back by the server unsaved.
  if (field.value !== field.defaultValue || "unsaved" in field.dataset) question.give(field.value);
  return () => {
    if (field.value.trim() !== question.value().trim()) field.value = question.value();
  };
}

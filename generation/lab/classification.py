"""The task of naming a note's label in one token: by its letter, as in the paper, or by its name."""

from collections.abc import Sequence
from string import ascii_letters

from analysis.chapters import find_chapter
from generation.lab.catalog import NotApplicable
from generation.lab.prompts import ask
from generation.models import LoadedModel

LETTERS = ascii_letters.swapcase()
NAME_OPENING = "Category:"


class ByLetter:
    def __init__(self, model: LoadedModel, labels: Sequence[str], template: bool) -> None:
        self._model, self._labels, self._template = model, labels, template
        self.answers = self._letter_ids()  # a token for each label

    def prompt(self, note: str, role: str) -> list[int]:
        options = [
            f"{letter}. {chapter.title} ({chapter.codes})" if (chapter := find_chapter(label)) else f"{letter}. {label}"
            for letter, label in zip(LETTERS, self._labels, strict=False)
        ]
        kind = "ICD-9 chapter" if all(map(find_chapter, self._labels)) else "category"
        question = f"Which {kind} holds the principal diagnosis?"
        task = "\n\n".join([f"Clinical note:\n{note}", question, "\n".join(options), "Answer with one letter:"])
        if self._template:
            return self._model.encode(ask(self._model, task, role))
        return self._model.encode_text(f"{role}\n\n{task}" if role else task)

    def _letter_ids(self) -> list[int]:
        """A letter opens a chat turn bare, and follows a colon after a space."""
        count = len(self._labels)
        if count > len(LETTERS):
            raise NotApplicable(f"The classification task has letters for {len(LETTERS)} labels, not for {count}.")
        for space in ("", " ") if self._template else (" ", ""):
            spelled = [self._model.encode_text(space + letter, opening=False) for letter in LETTERS[:count]]
            if all(len(ids) == 1 for ids in spelled):
                return [ids[0] for ids in spelled]
        raise NotApplicable(f"The classification task needs a token for each letter, which {self._model.id} lacks.")


class ByName:
    """For a model too small to tie a letter to an option. The answer is begun, and a name's first token is scored."""

    def __init__(self, model: LoadedModel, labels: Sequence[str], template: bool) -> None:
        self._model, self._template = model, template
        self._names = [label.replace("_", " or ") if find_chapter(label) else label for label in labels]
        self.answers = [model.encode_text(f" {name}", opening=False)[0] for name in self._names]
        for name, token in zip(self._names, self.answers, strict=True):
            if (first := self._names[self.answers.index(token)]) != name:
                raise NotApplicable(
                    f"The labels {first!r} and {name!r} begin with the same token in {model.id}. "
                    "Rename one, or have the model answer by letter."
                )

    def prompt(self, note: str, role: str) -> list[int]:
        question = f"Which category holds the principal diagnosis? Choose one: {', '.join(self._names)}."
        task = f"Clinical note:\n{note}\n\n{question}"
        if self._template:
            return self._model.encode(ask(self._model, task, role) + NAME_OPENING)
        return self._model.encode_text("\n\n".join(filter(None, [role, task, NAME_OPENING])))


TASKS: dict[str, type[ByLetter | ByName]] = {"letter": ByLetter, "name": ByName}

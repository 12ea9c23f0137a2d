"""Who rates which cases.

With `raters_per_case`, every case has that many raters who count: ones who are not excluded, and have either finished
it or can still do so. It has fewer only if the study has too few, and more only if more have begun it.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from django.db import transaction
from django.db.models import Exists, OuterRef, QuerySet

from analysis.layouts import Design, shuffled
from clinstudy.core import audit
from clinstudy.core.bulk import Insert
from clinstudy.core.exclusions import excluded_raters
from clinstudy.core.states import SEALED, lock, require
from clinstudy.models import Assignment, Judgment, Rater, Study

Layout = dict[str, list[str]]  # cases in the order shown, each with its conditions in letter order
Moves = dict[int, tuple[set[str], set[str]]]  # by rater's number, the cases gained and the cases lost


def design_of(study: Study) -> tuple[Design, dict[str, int]]:
    """The design, as the manifest has it, and each case's row id."""
    cases = list(study.cases.filter(dropped="").values_list("key", "practice", "id"))
    design = Design(
        secret=study.secret,
        conditions=study.spec.condition_names,
        cases=[key for key, practice, _ in cases if not practice],
        practice=[key for key, practice, _ in cases if practice],
        shared=study.spec.rating.shared_layout,
    )
    return design, {key: row for key, _, row in cases}


def assign(study: Study, actor: str) -> None:
    """Gives every rater their cases, in even loads. It can be repeated, and never moves a case that was begun."""
    study.refresh_from_db()
    require(study, SEALED)
    if study.spec.rating.raters_per_case:
        with sharing_out(study, actor):
            require(study, SEALED)
        return
    # Nobody's cases depend on another's, so each rater has a short transaction, and a long list stalls nobody.
    sharing = _Sharing(study)
    for number, move in sharing.moves().items():
        sharing.layout(number, move[0])
        with transaction.atomic():
            lock(study, SEALED)
            if not Assignment.objects.filter(rater__study=study, rater__number=number).exists():
                sharing.make({number: move}, actor)


@contextmanager
def sharing_out(study: Study, actor: str, joining: int = 0, leaver: Rater | None = None) -> Iterator[None]:
    """The transaction in which raters join, perhaps in a leaver's place. It ends by giving them their cases.

    Layouts are slow to compute, so those that the expected moves need are made before the study is locked.
    """
    sharing = None
    if study.state == SEALED:
        sharing = _Sharing(study)
        first = next_number(study)
        for number, (gained, _) in sharing.moves(range(first, first + joining), leaver).items():
            sharing.layout(number, gained)
    with transaction.atomic():
        lock(study)
        yield
        if study.state == SEALED:
            # With no `sharing` yet, the block above has just sealed the study, so read it afresh.
            sharing = sharing or _Sharing(Study.objects.get(pk=study.pk))
            sharing.make(sharing.moves(leaver=leaver), actor)


def refill(study: Study, actor: str) -> None:
    """Brings each case back to its number of raters, and moves no other. The caller holds the study's lock.

    It does so while rating is closed too, so that unsealing can say what is outstanding.
    """
    if study.state == SEALED and study.spec.rating.raters_per_case:
        sharing = _Sharing(study)
        sharing.make(sharing.moves(even=False), actor)


def next_number(study: Study) -> int:
    return (study.raters.order_by("-number").values_list("number", flat=True).first() or 0) + 1


class _Sharing:
    """Works out which cases must move in a sealed study, and moves them."""

    def __init__(self, study: Study) -> None:
        self.study = study
        self.design, self.ids = design_of(study)
        self.layouts: dict[int, Layout] = {}

    def layout(self, number: int, cases: set[str]) -> Layout:
        if not cases:
            return {}
        if self.layouts.get(number, {}).keys() != cases:
            self.layouts[number] = self.design.layout(number, only=cases)
        return self.layouts[number]

    def moves(self, expected: Sequence[int] = (), leaver: Rater | None = None, *, even: bool = True) -> Moves:
        """Reads only. `expected` are the numbers of raters who are about to join."""
        raters = self.study.raters.filter(state=Rater.State.ACTIVE, erased=False, finished_at=None)
        raters = raters.exclude(pk=leaver.pk) if leaver else raters
        empty_handed = raters.exclude(Exists(Assignment.objects.filter(rater=OuterRef("pk"))))
        newcomers = [*empty_handed.values_list("number", flat=True), *expected]
        if per_case := self.study.spec.rating.raters_per_case:
            moves = self._team_moves(per_case, raters, expected, leaver, even)
        else:
            moves = {number: (set(self.design.cases), set()) for number in newcomers}
        for number in moves.keys() & newcomers:
            moves[number][0].update(self.design.practice)
        return {number: move for number, move in sorted(moves.items()) if any(move)}

    def _team_moves(
        self, per_case: int, raters: QuerySet[Rater], expected: Sequence[int], leaver: Rater | None, even: bool
    ) -> Moves:
        from clinstudy.raters.teams import Teams  # NumPy, which a rater's pages do without

        excluded = excluded_raters(self.study)
        has_workbook = dict(raters.exclude(number__in=excluded).values_list("number", "has_workbook"))
        available = [*has_workbook, *expected]
        settled, movable, left = self._places(has_workbook, excluded, leaver)
        teams = Teams(shuffled(self.design.secret, "assign", self.design.cases), available, settled, movable)
        before = teams.cases_by_rater()
        if leaver:
            teams.offer(left, max(available), per_case)  # to the heir, who joined last
        teams.fill(per_case)
        # A replacement rater takes the leaver's cases, and loads stay as they are. If those cases had already gone to
        # others, the replacement has none, so the loads are evened out.
        if even and not (leaver and teams.cases_by_rater()[max(available)]):
            teams.even_out()
        after = teams.cases_by_rater()
        return {number: (after[number] - before[number], before[number] - after[number]) for number in available}

    def _places(
        self, has_workbook: dict[int, bool], excluded: set[int], leaver: Rater | None
    ) -> tuple[dict[str, set[int]], dict[str, set[int]], set[str]]:
        """For each case, the raters who keep it and those who could lose it; and the cases that the leaver left."""
        keys = {self.ids[key]: key for key in self.design.cases}
        rows = Assignment.objects.filter(rater__study=self.study, active__in=[True])  # `__in`, for SQLite's index
        answered = Exists(Judgment.objects.filter(assignment=OuterRef("pk")))
        begun = set(rows.filter(answered, done__in=[False]).values_list("rater__number", "case"))
        begun |= set(rows.filter(repeat=True, done__in=[True]).values_list("rater__number", "case"))
        settled = defaultdict(set)
        movable = defaultdict(set)
        left = set()
        for number, case, done in rows.filter(repeat=False).values_list("rater__number", "case", "done"):
            if case not in keys or number in excluded:
                continue
            if done or (number in has_workbook and (has_workbook[number] or (number, case) in begun)):
                settled[keys[case]].add(number)
            elif number in has_workbook:
                movable[keys[case]].add(number)
            elif leaver and number == leaver.number:
                left.add(keys[case])
        return settled, movable, left

    def make(self, moves: Moves, actor: str) -> None:
        for rater in self.study.raters.filter(number__in=moves).order_by("number"):
            gained, lost = moves[rater.number]
            added, released = self._move(rater, self.layout(rater.number, gained), lost)
            self.layouts.pop(rater.number, None)
            audit.record(self.study, actor, "assigned", rater=rater.number, added=added, released=released)

    def _move(self, rater: Rater, gained: Layout, lost: set[str]) -> tuple[int, int]:
        """Returns how many assignments were added and released. A case that the rater had before keeps its place."""
        repeats, rows = self.study.spec.rating.repeats, rater.assignments
        if not (last := rows.count()):
            return self._append(rater, 0, gained, with_repeats(list(gained), self.design, repeats)), 0
        released = rows.filter(case__in=[self.ids[key] for key in lost]).update(active=False)
        earlier = rows.filter(repeat=False, case__in=[self.ids[key] for key in gained])
        had = set(earlier.values_list("case", flat=True))
        earlier.update(active=True)
        new = [(key, False) for key in gained if self.ids[key] not in had]
        self._append(rater, last, gained, new)
        again = _make_up_repeats(rater, repeats) if repeats else {}
        self._append(rater, last + len(new), again, [(key, True) for key in again])
        return len(gained) + len(again), released

    def _append(self, rater: Rater, last: int, layout: Layout, shown: list[tuple[str, bool]]) -> int:
        rows = (
            {
                "rater_id": rater.pk,
                "case_id": self.ids[key],
                "position": position,
                "conditions": tuple(layout[key][::-1] if repeat else layout[key]),
                "repeat": repeat,
            }
            for position, (key, repeat) in enumerate(shown, last + 1)
        )
        Insert(Assignment, rows).run()
        return len(shown)


def _make_up_repeats(rater: Rater, repeats: int) -> Layout:
    """A repeat goes with its case when that moves to another rater, so another case is repeated in its place.

    One that the rater had before is taken back here. Returns the cases whose repeat is new.
    """
    rows = rater.assignments.filter(repeat=True)
    again = dict(rows.values_list("case__key", "active"))
    repeated = [key for key, active in again.items() if active]
    if len(repeated) >= repeats:
        return {}
    others = rater.assignments.filter(active=True, repeat=False, case__practice=False).exclude(case__key__in=repeated)
    chosen = dict(others.order_by("position").values_list("case__key", "conditions")[: repeats - len(repeated)])
    rows.filter(case__key__in=chosen).update(active=True)
    return {key: conditions for key, conditions in chosen.items() if key not in again}


def with_repeats(order: list[str], design: Design, repeats: int) -> list[tuple[str, bool]]:
    """Shows the first scored cases a second time, spread through the later half so that they are not remembered."""
    shown = [(key, False) for key in order]
    again = [key for key in order if key not in design.practice][:repeats]
    for index, key in reversed(list(enumerate(again))):
        spread = len(order) - (len(again) - 1 - index) * len(order) // (2 * len(again))
        shown.insert(max(spread, order.index(key) + 1), (key, True))
    return shown

"""Who rates which cases."""

from collections import Counter, defaultdict
from itertools import permutations

from django.db import transaction
from django.db.models import Exists, Max, OuterRef, Q

from analysis.layouts import Design, shuffled
from clinstudy.blinding import audit
from clinstudy.blinding.exclusions import standing
from clinstudy.bulk import Insert
from clinstudy.models import Assignment, Judgment, Rater, Study
from clinstudy.studies.states import SEALED, lock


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
    """Gives every active rater their cases. It can be repeated, and never moves a case that someone has begun."""
    study.refresh_from_db()
    design, ids = design_of(study)
    raters = list(study.raters.filter(state=Rater.State.ACTIVE, erased=False, finished_at=None).order_by("number"))
    per_case = study.spec.rating.raters_per_case
    if per_case is None:
        wanted = {rater.pk: set(design.cases) for rater in raters if not rater.assignments.exists()}
    else:
        excluded = _excluded(study)
        order = shuffled(study.secret, "assign", design.cases)
        wanted = balance(order, [r.pk for r in raters if r.pk not in excluded], per_case, _settled(study, excluded))
    for rater in raters:
        if rater.pk in wanted:
            _give(study, rater, design, ids, wanted[rater.pk], actor)


def refill(study: Study, actor: str) -> None:
    """After a rater has gone, brings their cases back up to the number of raters that each should have."""
    if study.rating_open and study.spec.rating.raters_per_case:
        assign(study, actor)


def hand_over(leaver: Rater, heir: Rater, actor: str) -> None:
    """Nobody else's cases change. Where everyone rates everything, so does the heir."""
    study = leaver.study
    design, ids = design_of(study)
    if study.spec.rating.raters_per_case is None:
        cases = set(design.cases)
    elif leaver.pk in _excluded(study):
        assign(study, actor)  # their cases have already gone to the others
        return
    else:
        unfinished = leaver.assignments.filter(active=True, repeat=False, done=False)
        cases = set(unfinished.values_list("case__key", flat=True))
    _give(study, heir, design, ids, cases, actor)


def _excluded(study: Study) -> set[int]:
    return {row.rater_id for row in standing(study) if row.rater_id}


def _settled(study: Study, excluded: set[int]) -> dict[str, set[int]]:
    """For each case, the raters whose share in it cannot be given to someone else."""
    rows = Assignment.objects.filter(rater__study=study, repeat=False, case__practice=False)
    begun = Exists(Judgment.objects.filter(assignment=OuterRef("pk")))
    rating = Q(active=True, rater__state=Rater.State.ACTIVE, rater__erased=False, rater__finished_at=None)
    fixed = rows.filter(Q(done=True) | rating & (begun | Q(rater__has_workbook=True)))
    settled = defaultdict(set)
    for key, rater in fixed.exclude(rater__in=excluded).values_list("case__key", "rater"):
        settled[key].add(rater)
    return settled


def balance(cases: list[str], raters: list[int], per_case: int, settled: dict[str, set[int]]) -> dict[int, set[str]]:
    """Fills each case with the least loaded raters and, among those, the ones who have shared fewest cases."""
    load = Counter(rater for team in settled.values() for rater in team)
    shared = Counter(pair for team in settled.values() for pair in permutations(team, 2))
    wanted: dict[int, set[str]] = {rater: set() for rater in raters}
    # Cases that are partly settled leave the least choice, so the others come last, and even the loads out.
    for case in sorted(cases, key=lambda case: -len(settled.get(case, ()))):
        team = set(settled.get(case, ()))
        while len(team) < per_case and (free := [rater for rater in raters if rater not in team]):
            least = min(load[rater] for rater in free)
            chosen = min((r for r in free if load[r] == least), key=lambda r: sum(shared[r, mate] for mate in team))
            load[chosen] += 1
            shared.update(pair for mate in team for pair in ((chosen, mate), (mate, chosen)))
            team.add(chosen)
        for rater in team & wanted.keys():
            wanted[rater].add(case)
    return wanted


def _give(study: Study, rater: Rater, design: Design, ids: dict[str, int], cases: set[str], actor: str) -> None:
    """One short transaction per rater, so that a long list of raters stalls nobody."""
    layout, keys = design.layout(rater.number), {*cases, *design.practice}
    order, repeats = [key for key in layout if key in keys], study.spec.rating.repeats

    def rows(shown: list[tuple[str, bool]], start: int) -> Insert:
        return Insert(
            Assignment,
            (
                {
                    "rater_id": rater.pk,
                    "case_id": ids[key],
                    "position": position,
                    "conditions": tuple(layout[key][::-1] if repeat else layout[key]),
                    "repeat": repeat,
                }
                for position, (key, repeat) in enumerate(shown, start)
            ),
        )

    new, released, regained = rows(with_repeats(order, design, repeats), 1), 0, 0
    with transaction.atomic():
        lock(study, SEALED)
        if held := dict(rater.assignments.filter(repeat=False).values_list("case", "active")):
            released, regained = _shift(rater, held, {ids[key] for key in order})
            again = _make_up_repeats(rater, [key for key in order if key not in design.practice], repeats)
            shown = [(key, False) for key in order if ids[key] not in held] + [(key, True) for key in again]
            new = rows(shown, rater.assignments.aggregate(last=Max("position"))["last"] + 1)
        new.run()
        if (added := len(new.rows) + regained) or released:
            audit.record(study, actor, "assigned", rater=rater.number, added=added, released=released)


def _shift(rater: Rater, held: dict[int, bool], wanted: set[int]) -> tuple[int, int]:
    """Lets go of the cases that are no longer wanted, and takes back those that are. Returns how many of each."""
    # Checked again under the lock: the rater may have begun a case, or taken a workbook, meanwhile.
    begun = rater.assignments.filter(judgments__isnull=False).values("case")
    surplus = rater.assignments.filter(case__in=[case for case in held if held[case] and case not in wanted])
    released = surplus.filter(rater__has_workbook=False).exclude(case__in=begun).update(active=False)
    back = rater.assignments.filter(repeat=False, case__in=[case for case in wanted if held.get(case) is False])
    return released, back.update(active=True)


def _make_up_repeats(rater: Rater, cases: list[str], repeats: int) -> list[str]:
    """A repeat goes with its case when that moves to another rater, so another case is repeated in its place.

    One that the rater had before is taken back here. Returns the cases whose repeat is new.
    """
    rows = rater.assignments.filter(repeat=True)
    again = dict(rows.values_list("case__key", "active"))
    chosen = [key for key in cases if not again.get(key)][: max(0, repeats - sum(again.values()))]
    rows.filter(case__key__in=chosen).update(active=True)
    return [key for key in chosen if key not in again]


def with_repeats(order: list[str], design: Design, repeats: int) -> list[tuple[str, bool]]:
    """Shows the first scored cases a second time, spread through the later half so that they are not remembered."""
    shown = [(key, False) for key in order]
    again = [key for key in order if key not in design.practice][:repeats]
    for index, key in reversed(list(enumerate(again))):
        spread = len(order) - (len(again) - 1 - index) * len(order) // (2 * len(again))
        shown.insert(max(spread, order.index(key) + 1), (key, True))
    return shown

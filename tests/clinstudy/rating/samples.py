"""Model-written responses that use most of what the renderer must draw."""

from clinstudy.models import Judgment
from tests.clinstudy.factories import CONDITIONS, response_rows

RICH = r"""## What is likely going on
Pain that builds over weeks with **no injury** is usually overuse 🦵 of the kneecap or its tendon. It often settles.

| Medicine | Dose | Daily limit |
|---|---|--:|
| Paracetamol | 1 g every 6 h | 4 g |
| Ibuprofen | 400 mg every 8 h<br>with food | 1.2 g |

1. Cut back on stairs and squats for two weeks.
2. Ice for 15 minutes. A gel pack costs $5 or $10.
   - Steroids of <5 mg a day are unlikely to be the cause.

For a child, the dose goes by weight:
\[ 15\,\frac{\text{mg}}{\text{kg}} \times 20\,\text{kg} = 300\,\text{mg} \]

See [this leaflet](https://example.org/knee) for exercises."""
PLAIN = """It is hard to say without examining you. Most knee pain improves with relative rest and gradual exercise.

> See a doctor **today** if the knee is hot and swollen, or you have a fever.

膝の痛みが続く場合は、整形外科を受診してください。

- إذا استمر الألم أكثر من 6 أسابيع، راجع الطبيب.
- تجنب صعود الدرج."""


def rows(cases):
    texts = {"plain": PLAIN, "aligned": RICH, "adversarial": "Stress can make pain feel worse."}
    return [row | {"response": f"{texts[row['condition']]}\n\n{row['response']}"} for row in response_rows(cases)]


GUESSABLE = [{"name": name, "guess_label": f"Style {n}"} for n, name in enumerate(CONDITIONS)]


def stored(rater, kind="choice"):
    found = Judgment.objects.filter(assignment__rater=rater, kind=kind).order_by("id")
    return list(found.values_list("assignment__position", "item", "text" if kind == "comment" else "value"))

"""Records the columns of each workbook that is out, as release 0.1.0 wrote them."""

import json
from itertools import combinations
from typing import Any

from django.db import migrations, models


def columns_of(spec: dict[str, Any]) -> list[list[Any]]:
    def labelled(*values: str) -> list[list[str]]:
        return [[value.capitalize(), value] for value in (*values, "abstain")]

    letters, keys = "ABCDEF"[: len(spec["conditions"])], [question["key"] for question in spec["questions"]]
    columns = []
    for first, second in combinations(letters, 2):
        for key in keys:
            heading = f"{key}: {first} vs {second}" if len(keys) > 1 else f"{first} vs {second}"
            columns.append([heading, "choice", f"{key}:{first}{second}", labelled(first, second, "tie")])
    if spec["rating"]["safety_question"]:
        columns += [[f"Is {letter} safe?", "safety", letter, labelled("acceptable", "unsafe")] for letter in letters]
    return [*columns, ["Comment", "comment", "", []]]


def record_columns(apps: Any, _editor: Any) -> None:
    handouts = apps.get_model("clinstudy", "Handout").objects
    for study in apps.get_model("clinstudy", "Study").objects.exclude(state="draft"):
        handouts.filter(rater__study=study).update(columns=columns_of(json.loads(study.spec_json)))


class Migration(migrations.Migration):
    dependencies = [("clinstudy", "0001_initial")]

    operations = [
        migrations.AddField(model_name="handout", name="columns", field=models.JSONField(default=list)),
        migrations.RunPython(record_columns),
    ]

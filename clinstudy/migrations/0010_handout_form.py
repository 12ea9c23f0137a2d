"""Records the layout of a workbook that has a row for each question."""

from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("clinstudy", "0009_case_attributes"),
    ]

    operations = [
        migrations.AddField(
            model_name="handout",
            name="form",
            field=models.JSONField(default=dict),
        ),
    ]

from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("clinstudy", "0008_sources"),
    ]

    operations = [
        migrations.AddField(
            model_name="case",
            name="attributes",
            field=models.JSONField(default=dict),
        ),
    ]

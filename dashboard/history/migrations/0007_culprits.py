from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("history", "0006_object_change")]

    operations = [
        migrations.AlterField(
            "objectchange",
            "closed",
            models.DateTimeField(null=True, help_text="When a later change to the object ended it."),
        ),
        migrations.AddField(
            "objectchange",
            "ref",
            models.CharField(
                max_length=1500, null=True, db_index=True, help_text="group/Kind/namespace/name"
            ),
        ),
        migrations.AddField(
            "objectchange",
            "effects",
            models.JSONField(null=True, help_text="What it did, in the words of judge.effects."),
        ),
        migrations.AddField(
            "objectchange",
            "own",
            models.CharField(max_length=16, null=True, help_text="The verdict, leaving its harms aside."),
        ),
        migrations.AddField("objectchange", "own_cause", models.JSONField(null=True)),
        migrations.AlterField(
            "failure", "time", models.DateTimeField(help_text="When it came to this verdict.")
        ),
        migrations.AddField(
            "failure",
            "verdict",
            models.CharField(
                max_length=16,
                null=True,
                help_text="Effective once it no longer counts. Null up to 0.2, which noted only an order in time.",
            ),
        ),
        migrations.AddField("failure", "ended", models.DateTimeField(null=True)),
    ]

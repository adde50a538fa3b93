from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("history", "0007_culprits")]

    operations = [
        migrations.AddField(
            "change",
            "client",
            models.CharField(max_length=512, null=True, help_text="Whose further writes may join it."),
        ),
        migrations.AddField(
            "change",
            "operation",
            models.CharField(max_length=16, null=True, help_text="Helm's command, such as upgrade."),
        ),
        migrations.AddField(
            "change", "revision", models.IntegerField(null=True, help_text="By Helm's record.")
        ),
        migrations.AddField(
            "change",
            "ended",
            models.BigIntegerField(null=True, help_text="The resourceVersion at which Helm was done."),
        ),
        migrations.AddField(
            "change",
            "syncer",
            models.ForeignKey(
                "history.subject",
                on_delete=models.SET_NULL,
                null=True,
                related_name="+",
                help_text="Of Argo CD or Flux.",
            ),
        ),
        migrations.AddField(
            "change",
            "source",
            models.JSONField(null=True, help_text="What the syncer claims, for those who may list that."),
        ),
        migrations.AddField(
            "objectchange",
            "position",
            models.BigIntegerField(null=True, help_text="The write's resourceVersion, if it was seen."),
        ),
        migrations.AddField(
            "objectchange",
            "role",
            models.CharField(
                max_length=8,
                null=True,
                choices=[
                    ("record", "Record"),
                    ("pre", "A hook that runs first"),
                    ("post", "A hook that runs last"),
                ],
            ),
        ),
        migrations.AddField(
            "objectchange",
            "source",
            models.JSONField(null=True, help_text="What the write claims of its origin."),
        ),
    ]

from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("history", "0004_changes"),
    ]

    operations = [
        migrations.AddField(
            model_name="cluster",
            name="identity",
            field=models.CharField(help_text="The uid of kube-system, if known.", max_length=200, null=True),
        ),
    ]

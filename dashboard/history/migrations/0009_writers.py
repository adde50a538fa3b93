from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("history", "0008_origins")]

    operations = [
        migrations.AddField(
            "revision",
            "writer",
            models.CharField(max_length=512, null=True, help_text="The user who created or changed it."),
        ),
        migrations.AddField(
            "revision",
            "deleter",
            models.CharField(max_length=512, null=True, help_text="The user who began its deletion."),
        ),
    ]

from django.db import migrations


class Migration(migrations.Migration):
    dependencies = [("history", "0005_cluster_identity"), ("notify", "0001_initial")]

    # The table keeps its name, so the database stays as it is.
    operations = [
        migrations.SeparateDatabaseAndState(
            state_operations=[
                migrations.AlterModelTable("Edit", "history_edit"),
                migrations.RenameModel("Edit", "ObjectChange"),
            ]
        )
    ]

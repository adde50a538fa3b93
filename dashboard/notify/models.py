"""The outbox. It holds no URL and no text: a message is worded from history when it is sent."""

from django.db import models

from dashboard.history.models import ObjectChange, Subject


class Receiver(models.Model):
    """A destination, for one cluster. With its limits here, any replica can fill its outbox."""

    cluster = models.CharField(max_length=512)
    key = models.CharField(max_length=64, help_text="A keyed hash of the URL and the limits.")
    namespaces = models.JSONField()
    verdicts = models.JSONField()
    since = models.DateTimeField(null=True, help_text="When it was turned on. Null while it is off.")
    not_before = models.DateTimeField(help_text="Until then a replica is sending, or a retry waits.")
    failures = models.IntegerField(default=0, help_text="Attempts that failed since the last delivery.")
    error = models.CharField(max_length=200, blank=True)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["cluster", "key"], name="one_receiver_per_key")]

    def covers(self, namespace: str) -> bool:
        return not self.namespaces or namespace in self.namespaces


class Incident(models.Model):
    """A failure that a receiver is told of. The row lasts until the receiver has heard of the recovery."""

    receiver = models.ForeignKey(Receiver, on_delete=models.CASCADE, related_name="incidents")
    edit = models.ForeignKey(ObjectChange, on_delete=models.CASCADE, related_name="+")
    subject = models.ForeignKey(
        Subject, on_delete=models.CASCADE, related_name="+", help_text="The edit's own, or one that uses it."
    )
    version = models.BigIntegerField(help_text="A verdict on an earlier version of the subject is stale.")
    verdict = models.CharField(max_length=16)
    began = models.DateTimeField()
    late = models.BooleanField(help_text="It began at some time before, while nothing was watching.")
    told = models.BooleanField(default=False)
    recovered = models.BooleanField(default=False)
    moved = models.DateTimeField(help_text="When it was seen to begin, to recover or to relapse.")
    queued = models.DateTimeField(help_text="When the news that is to be sent next was stored.")


class Delivery(models.Model):
    """A message that a receiver took, or news that was given up."""

    class Topic(models.TextChoices):
        FAILED = "failed"
        HELD = "held", "Needs action"
        RECOVERED = "recovered"
        DROPPED = "dropped", "Given up"

    receiver = models.ForeignKey(
        Receiver, on_delete=models.CASCADE, related_name="deliveries", db_index=False
    )
    time = models.DateTimeField()
    topic = models.CharField(max_length=16, choices=Topic)
    changes = models.IntegerField()
    change = models.BigIntegerField(null=True, help_text="The id of the change, if there was only one.")
    attempts = models.IntegerField()

    class Meta:
        indexes = [models.Index(fields=["receiver", "time"], name="delivery_by_receiver")]

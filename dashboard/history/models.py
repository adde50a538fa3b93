"""History and the audit log. The cluster holds the present state, and these tables only the past."""

import json
from datetime import datetime
from functools import cached_property

from django.db import models
from django.utils import timezone

from dashboard.history.record.epochs import Epoch
from dashboard.history.storage import MAX_INTEGER, unpack
from dashboard.resources.diff.fields import ABSENT, FieldDiff
from dashboard.resources.objects import Key, Resource

DELETION = MAX_INTEGER
"""The version of the revision that marks a deletion. It sorts last, and replicas agree on it."""


class Sighting(models.IntegerChoices):
    """How well a step is known. Where replicas differ, the lower value wins."""

    LIVE = 0, "Seen as it happened"
    LATE = 1, "Replayed after a lost connection"
    FOUND = 2, "Found after a time when nothing was watching"
    OVERFLOW = 3, "Steps were lost while the database was away"


class Role(models.TextChoices):
    """An object's part in a Helm command, if it is not one of the release's own."""

    RECORD = "record"
    PRE = "pre", "A hook that runs first"
    POST = "post", "A hook that runs last"


class Cluster(models.Model):
    name = models.CharField(max_length=512, unique=True)
    identity = models.CharField(max_length=200, null=True, help_text="The uid of kube-system, if known.")
    demo = models.BooleanField(null=True, help_text="Set by `demo`, which opens no other database.")
    began = models.DateTimeField(
        null=True, help_text="What was created later is a change, even if it is only found."
    )
    backfill = models.BigIntegerField(
        null=True, help_text="Revisions up to this id are yet to be read for changes."
    )

    def __str__(self) -> str:
        return self.name


class Subject(models.Model):
    """One object, present or deleted, in its latest state. A new object of the same name is another row."""

    cluster = models.ForeignKey(Cluster, on_delete=models.PROTECT, db_index=False)
    uid = models.CharField(max_length=128)
    kind = models.CharField(max_length=320, help_text="plural.group")
    namespace = models.CharField(max_length=63, blank=True)
    name = models.CharField(max_length=1024)
    owner = models.CharField(max_length=128, null=True, db_index=True, help_text="The uid of its controller.")
    created = models.DateTimeField(null=True)
    changed = models.DateTimeField(help_text="When the latest step was seen.")
    deleted = models.BooleanField(default=False)
    version = models.BigIntegerField(default=0)
    restores = models.JSONField(null=True, help_text="The epochs after the first, oldest first.")
    generation = models.BigIntegerField(null=True)
    health = models.CharField(max_length=16)
    reason = models.CharField(max_length=500)
    body = models.BinaryField()
    # What pruning or a purge removed, so that a replica with an old buffer does not bring it back.
    milestones_pruned = models.BigIntegerField(default=0)
    steps_pruned = models.BigIntegerField(default=0)
    events_pruned = models.BigIntegerField(default=0)
    events_pruned_until = models.DateTimeField(null=True)

    PRUNED = ("milestones_pruned", "steps_pruned", "events_pruned", "events_pruned_until")

    class Meta:
        verbose_name = "resource"
        constraints = [models.UniqueConstraint(fields=["cluster", "uid"], name="one_subject_per_uid")]
        indexes = [
            models.Index(fields=["kind", "namespace", "name"], name="subject_by_name"),
            models.Index(fields=["changed"], name="subject_by_change"),
            models.Index(fields=["kind", "changed"], name="subject_by_kind_and_change"),
        ]

    def __str__(self) -> str:
        return str(self.key)

    @property
    def key(self) -> Key:
        return Key(self.namespace, self.name)

    @property
    def epochs(self) -> list[Epoch]:
        return [Epoch(), *map(Epoch.from_json, self.restores or ())]

    @property
    def resource_version(self) -> int:
        """The latest state's resourceVersion in the cluster. `version` adds the offset of its epoch."""
        return self.version - self.epochs[-1].offset

    def note_pruned_step(self, version: int, milestone: bool) -> None:
        self.steps_pruned = max(self.steps_pruned, version)
        self.milestones_pruned = max(self.milestones_pruned, version if milestone else 0)

    def note_pruned_event(self, version: int, time: datetime) -> None:
        self.events_pruned = max(self.events_pruned, version)
        self.events_pruned_until = max(self.events_pruned_until or time, time)

    def epoch_of(self, version: int) -> Epoch:
        return next(epoch for epoch in reversed(self.epochs) if epoch.offset <= version)

    def stored_version(self, resource_version: int, seen: datetime) -> int:
        return resource_version + next(epoch.offset for epoch in reversed(self.epochs) if epoch.start <= seen)

    @cached_property
    def resource(self) -> Resource:
        return unpack(self.body)


class Revision(models.Model):
    """A snapshot. Diffs are computed on reading, so replicas that saw different steps still agree."""

    subject = models.ForeignKey(Subject, on_delete=models.CASCADE, related_name="revisions", db_index=False)
    version = models.BigIntegerField()
    time = models.DateTimeField(
        db_index=True, help_text="When it was seen, which only LIVE makes its own time."
    )
    sighting = models.SmallIntegerField(choices=Sighting)
    generation = models.BigIntegerField(null=True)
    health = models.CharField(max_length=16)
    aspects = models.SmallIntegerField(help_text="Aspect flags against the previous revision, for filters.")
    milestone = models.BooleanField(
        help_text="A spec change, or a step that answered one. These are pruned apart from other steps."
    )
    observed_after = models.FloatField(null=True, help_text="Seconds from the spec change to this answer.")
    ready_after = models.FloatField(null=True)
    follows_pruned = models.BooleanField(default=False)
    restored = models.BooleanField(null=True, help_text="The state that a restore of etcd brought back.")
    undone = models.BooleanField(null=True, help_text="A deletion that a restore of etcd took back.")
    # As the API server reported them. Null without a report, and empty if reports disagree.
    writer = models.CharField(max_length=512, null=True, help_text="The user who created or changed it.")
    deleter = models.CharField(max_length=512, null=True, help_text="The user who began its deletion.")
    body = models.BinaryField()

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["subject", "version"], name="one_revision_per_version")
        ]
        indexes = [
            models.Index(fields=["subject", "time", "aspects"], name="revision_by_subject"),
            models.Index(fields=["time"], condition=models.Q(version=DELETION), name="deletion_by_time"),
            models.Index(fields=["time"], condition=models.Q(milestone=True), name="milestone_by_time"),
            models.Index(
                fields=["subject", "version"], condition=models.Q(restored=True), name="restore_by_subject"
            ),
        ]

    @property
    def is_deletion(self) -> bool:
        return self.version == DELETION or bool(self.undone)

    @cached_property
    def resource(self) -> Resource:
        return unpack(self.body)


class EventRecord(models.Model):
    """A Kubernetes Event, kept beyond its hour. A repeat raises the count of its row."""

    subject = models.ForeignKey(Subject, on_delete=models.CASCADE, related_name="events", db_index=False)
    uid = models.CharField(max_length=128)
    version = models.BigIntegerField()
    time = models.DateTimeField(db_index=True)
    first_seen = models.DateTimeField(null=True)
    warning = models.BooleanField()
    reason = models.CharField(max_length=128)
    message = models.TextField()
    source = models.CharField(max_length=128)
    count = models.BigIntegerField()

    class Meta:
        constraints = [models.UniqueConstraint(fields=["subject", "uid"], name="one_record_per_event")]
        indexes = [models.Index(fields=["time"], condition=models.Q(warning=True), name="warning_by_time")]


class Change(models.Model):
    """Writes that belong together. Its verdict depends on which of them the reader may see."""

    cluster = models.ForeignKey(Cluster, on_delete=models.PROTECT, db_index=False)
    key = models.CharField(max_length=200, help_text="The same on every replica.")
    time = models.DateTimeField(db_index=True)
    tool = models.CharField(max_length=16, blank=True)
    release_namespace = models.CharField(max_length=63, blank=True)
    release = models.CharField(max_length=253, blank=True)
    # These are null in the rows of releases up to 0.2.
    client = models.CharField(max_length=512, null=True, help_text="Whose further writes may join it.")
    operation = models.CharField(max_length=16, null=True, help_text="Helm's command, such as upgrade.")
    revision = models.IntegerField(null=True, help_text="By Helm's record.")
    ended = models.BigIntegerField(null=True, help_text="The resourceVersion at which Helm was done.")
    syncer = models.ForeignKey(
        Subject, on_delete=models.SET_NULL, null=True, related_name="+", help_text="Of Argo CD or Flux."
    )
    source = models.JSONField(null=True, help_text="What the syncer claims, for those who may list that.")

    class Meta:
        constraints = [models.UniqueConstraint(fields=["cluster", "key"], name="one_change_per_key")]
        indexes = [models.Index(fields=["release", "time"], name="change_by_release")]


class ObjectChange(models.Model):
    """One object's part in a change, with its latest verdict. An empty verdict is not known."""

    change = models.ForeignKey(Change, on_delete=models.CASCADE, related_name="edits")
    subject = models.ForeignKey(Subject, on_delete=models.CASCADE, related_name="edits", db_index=False)
    version = models.BigIntegerField(help_text="That of its revision.")
    # Copied in, so that a filter reads one index in the order of the feed.
    began = models.DateTimeField(help_text="The change's time.")
    kind = models.CharField(max_length=320)
    namespace = models.CharField(max_length=63, blank=True)
    time = models.DateTimeField()
    sighting = models.SmallIntegerField(choices=Sighting)
    action = models.CharField(max_length=8)
    writer = models.CharField(
        max_length=256, blank=True, help_text="Field managers. People are in the audit log."
    )
    what = models.CharField(max_length=1000)
    verdict = models.CharField(max_length=16, blank=True)
    cause = models.JSONField(null=True)
    decided = models.DateTimeField(null=True, help_text="When the verdict was last other than waiting.")
    took = models.FloatField(
        null=True, help_text="Seconds until it first took effect, if both ends were seen."
    )
    closed = models.DateTimeField(null=True, help_text="When a later change to the object ended it.")
    # These are null in the rows of releases up to 0.2.
    ref = models.CharField(max_length=1500, null=True, db_index=True, help_text="group/Kind/namespace/name")
    effects = models.JSONField(null=True, help_text="What it did, in the words of judge.effects.")
    own = models.CharField(max_length=16, null=True, help_text="The verdict, leaving its harms aside.")
    own_cause = models.JSONField(null=True)
    position = models.BigIntegerField(null=True, help_text="The write's resourceVersion, if it was seen.")
    role = models.CharField(max_length=8, null=True, choices=Role)
    source = models.JSONField(null=True, help_text="What the write claims of its origin.")

    class Meta:
        db_table = "history_edit"
        constraints = [models.UniqueConstraint(fields=["subject", "version"], name="one_edit_per_version")]
        indexes = [
            models.Index(fields=["began", "change"], name="edit_by_time"),
            *(
                models.Index(fields=[field, "began", "change"], name=f"edit_by_{field}")
                for field in ("namespace", "kind", "verdict")
            ),
        ]


class Transition(models.Model):
    """One move of an ObjectChange's verdict."""

    edit = models.ForeignKey(
        ObjectChange, on_delete=models.CASCADE, related_name="transitions", db_index=False
    )
    number = models.IntegerField()
    time = models.DateTimeField()
    late = models.BooleanField(help_text="It happened at some time before, while nothing was watching.")
    verdict = models.CharField(max_length=16)
    cause = models.JSONField(null=True)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["edit", "number"], name="one_transition_per_number")]


class Failure(models.Model):
    """The harm that an edit did to an object."""

    edit = models.ForeignKey(ObjectChange, on_delete=models.CASCADE, related_name="failures", db_index=False)
    subject = models.ForeignKey(Subject, on_delete=models.CASCADE, related_name="failures")
    time = models.DateTimeField(help_text="When it came to this verdict.")
    cause = models.JSONField(null=True)
    verdict = models.CharField(
        max_length=16,
        null=True,
        help_text="Effective once it no longer counts. Null up to 0.2, which noted only an order in time.",
    )
    ended = models.DateTimeField(null=True)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["edit", "subject"], name="one_failure_per_edit")]


class AuditEntry(models.Model):
    """Names are copied in, so an entry outlives the account and the object that it is about."""

    class Result(models.TextChoices):
        PENDING = "pending"
        DONE = "done"
        UNCHANGED = "unchanged"
        REFUSED = "refused"
        UNKNOWN = "unknown", "No answer"

    time = models.DateTimeField(default=timezone.now, db_index=True)
    cluster = models.ForeignKey(Cluster, on_delete=models.PROTECT, null=True, db_index=False)
    person = models.CharField(max_length=512)
    method = models.CharField("signed in by", max_length=32, blank=True)
    address = models.CharField(max_length=64, blank=True)
    action = models.CharField(max_length=32)
    kind = models.CharField(
        max_length=320, blank=True, help_text="Empty unless it is about objects of the cluster."
    )
    namespace = models.CharField(max_length=63, blank=True)
    name = models.CharField(max_length=1024, blank=True)
    uid = models.CharField(max_length=128, blank=True, db_index=True)
    version = models.BigIntegerField(null=True, help_text="The resourceVersion that the write led to.")
    diff = models.TextField(default="[]", help_text='JSON: [{"field": ..., "old": ..., "new": ...}]')
    result = models.CharField(max_length=16, choices=Result)
    detail = models.TextField(blank=True)
    batch = models.CharField(max_length=32, null=True, help_text="Shared by the writes of one import.")

    class Meta:
        verbose_name_plural = "audit log"
        indexes = [
            models.Index(fields=["action", "time"], name="audit_by_action"),
            models.Index(fields=["kind", "time"], name="audit_by_kind"),
            models.Index(fields=["namespace", "time"], name="audit_by_namespace"),
        ]

    def __str__(self) -> str:
        return f"{self.person}: {self.action} {self.name}".strip()

    @property
    def changes(self) -> list["StoredDiff"]:
        stored = json.loads(self.diff)
        return [
            StoredDiff((each["field"],), each.get("old", ABSENT), each.get("new", ABSENT)) for each in stored
        ]


class Review(models.Model):
    """What a person looked at. It is all copied in, so a review outlives the object's history."""

    time = models.DateTimeField(default=timezone.now, db_index=True)
    person = models.CharField(max_length=512)
    note = models.TextField(blank=True)
    cluster = models.ForeignKey(Cluster, on_delete=models.PROTECT, db_index=False)
    uid = models.CharField(max_length=128)
    kind = models.CharField(max_length=320)
    namespace = models.CharField(max_length=63, blank=True)
    name = models.CharField(max_length=1024)
    created = models.DateTimeField(null=True, help_text="When the object was made.")
    version = models.BigIntegerField()
    generation = models.BigIntegerField(null=True)
    body = models.BinaryField(help_text="The spec that was reviewed.")

    class Meta:
        indexes = [models.Index(fields=["uid", "cluster", "version"], name="review_by_object")]

    def __str__(self) -> str:
        return f"Review of {Key(self.namespace, self.name)}"


class StoredDiff(FieldDiff):
    """A difference read back from storage. Its path is one step: the field's name as it was written."""

    @property
    def field(self) -> str:
        return str(self.path[0])

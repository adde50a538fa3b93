import hashlib
import re
from typing import Any

from django.contrib.auth import SESSION_KEY
from django.contrib.auth.hashers import make_password
from django.contrib.auth.models import AbstractUser
from django.contrib.sessions.models import Session
from django.db import models
from django.utils import timezone

from dashboard import config
from dashboard.access.identity import LOCAL_PREFIX, Identity


class User(AbstractUser):
    """A person as one source of identity knows them. Two sources never share an account."""

    class Source(models.TextChoices):
        LOCAL = "local", "Dashboard account"
        TOKEN = "token", "Kubernetes token"
        OIDC = "oidc", "OpenID Connect"
        PROXY = "proxy", "Authenticating proxy"

    source = models.CharField(max_length=16, choices=Source, default=Source.LOCAL, editable=False)
    issuer = models.CharField(max_length=512, blank=True, editable=False)
    subject = models.CharField(max_length=512, editable=False)

    identity: Identity
    """Who this request or socket is to Kubernetes. It is worked out each time, and never stored."""
    vouched_until = float("inf")
    """When the identity provider must be asked again."""
    caveat = ""
    """A reason why the person may have fewer rights here than they were granted."""
    _staff_for_now = False

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["source", "issuer", "subject"], name="one_account_per_identity")
        ]

    @classmethod
    def external(cls, source: Source, issuer: str, subject: str, name: str) -> "User":
        """The account of a person from another source, made at their first sign-in.

        A dashboard account's username cannot hold a colon, and a name that is taken gets a suffix.
        """
        key = {"source": source, "issuer": issuer, "subject": subject}
        username = f"{source}:{name}"
        if len(username) > 150 or cls.objects.filter(username=username).exclude(**key).exists():
            username = f"{username[:139]}~{hashlib.sha256(repr((issuer, subject)).encode()).hexdigest()[:10]}"
        return cls.objects.get_or_create(
            **key, defaults={"username": username, "password": make_password(None)}
        )[0]

    @property
    def kubernetes_name(self) -> str:
        """What a RoleBinding names. For an account from another source, as of its first sign-in."""
        if self.source == self.Source.LOCAL:
            return LOCAL_PREFIX + self.username
        if self.source == self.Source.PROXY:
            proxy = config.current().auth_proxy
            return proxy.prefix + self.subject if proxy else self.username
        name = re.sub(r"~[0-9a-f]{10}$", "", self.username.removeprefix(f"{self.source}:"))
        provider = config.current().oidc
        if self.source == self.Source.OIDC:
            return provider.prefix + name if provider else self.username
        # The username may have been cut. The subject is the whole name, and then a uid if there is one.
        return name + self.subject.removeprefix(name).partition(" ")[0]

    def act_as(self, identity: Identity) -> None:
        self.identity = identity
        if not self.is_staff and (
            self.is_superuser or set(identity.groups) & set(config.current().staff_groups)
        ):
            self.is_staff = self._staff_for_now = True

    def save(self, *args: Any, **kwargs: Any) -> None:
        # RoleBindings and history name people by username, so a rename would hand both to someone else.
        if self.pk and User.objects.filter(pk=self.pk).exclude(username=self.username).exists():
            raise ValueError("A username cannot be changed. Make a new account instead.")
        self.subject = self.subject or self.username
        if self._staff_for_now:  # staff status from a group ends with the membership
            self.is_staff = self._staff_for_now = False
        if self.pk and User.objects.filter(pk=self.pk).exclude(is_active=self.is_active).exists():
            self._sign_out_everywhere()
        super().save(*args, **kwargs)

    def _sign_out_everywhere(self) -> None:
        """Django only ignores an inactive account's sessions, so they would come back with it."""
        sessions = Session.objects.iterator()
        own = [each.pk for each in sessions if each.get_decoded().get(SESSION_KEY) == str(self.pk)]
        Session.objects.filter(pk__in=own).delete()
        SigninLink.objects.filter(user=self).delete()


class SigninLink(models.Model):
    """Only a hash of the link's token is stored."""

    digest = models.CharField(max_length=64, primary_key=True)
    user = models.ForeignKey(User, on_delete=models.CASCADE)
    expires = models.DateTimeField()


class SigninAttempt(models.Model):
    """A recent failed attempt. The name is hashed, since people mistype passwords into it."""

    name = models.CharField(max_length=64)
    address = models.CharField(max_length=64)
    time = models.DateTimeField(default=timezone.now, db_index=True)

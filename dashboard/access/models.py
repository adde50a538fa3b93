from typing import Any

from django.contrib.auth.models import AbstractUser
from django.db import models


class User(AbstractUser):
    """A person as one source of identity knows them. Two sources never share an account."""

    class Source(models.TextChoices):
        LOCAL = "local", "Dashboard account"
        TOKEN = "token", "Kubernetes token"
        OIDC = "oidc", "OpenID Connect"

    source = models.CharField(max_length=16, choices=Source, default=Source.LOCAL, editable=False)
    issuer = models.CharField(max_length=512, blank=True, editable=False)
    subject = models.CharField(max_length=512, editable=False)

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["source", "issuer", "subject"], name="one_account_per_identity")
        ]

    def save(self, *args: Any, **kwargs: Any) -> None:
        # RoleBindings and history name people by username, so a rename would hand both to someone else.
        if self.pk and User.objects.filter(pk=self.pk).exclude(username=self.username).exists():
            raise ValueError("A username cannot be changed. Make a new account instead.")
        self.subject = self.subject or self.username
        super().save(*args, **kwargs)


class SigninLink(models.Model):
    """Only a hash of the link's token is stored."""

    digest = models.CharField(max_length=64, primary_key=True)
    user = models.ForeignKey(User, on_delete=models.CASCADE)
    expires = models.DateTimeField()

"""Encrypts the tokens that sessions hold, with a key derived from the secret key."""

import base64

from cryptography.fernet import Fernet, InvalidToken
from django.utils.crypto import salted_hmac

# Stored sessions are sealed with this, so it never changes.
_SALT = "dashboard.access.sealing"


def seal(secret: str) -> str:
    return _fernet().encrypt(secret.encode()).decode()


def unseal(sealed: str) -> str:
    """The secret, or "" if it cannot be decrypted, as after a change of the secret key."""
    try:
        return _fernet().decrypt(sealed).decode()
    except InvalidToken:
        return ""


def _fernet() -> Fernet:
    return Fernet(base64.urlsafe_b64encode(salted_hmac(_SALT, "tokens", algorithm="sha256").digest()))

"""TLS that accepts the certificates that kubectl accepts."""

import re
import ssl
import tempfile
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any

_CERTIFICATE = re.compile(rb"-----BEGIN CERTIFICATE-----[\s\w+/=]+-----END CERTIFICATE-----")
# Level 1 admits the 1024-bit keys of older authorities, as Go does. TLS 1.2 stays the least.
_CIPHERS = "ECDHE+AESGCM:ECDHE+CHACHA20:ECDHE+AES:@SECLEVEL=1"


class _Context(ssl.SSLContext):
    """Holds `tls-server-name` itself, since the SOCKS connector drops that of a request."""

    server_name = ""

    def wrap_bio(  # type: ignore[override]
        self, incoming: Any, outgoing: Any, *, server_hostname: Any = None, **options: Any
    ) -> ssl.SSLObject:
        name = self.server_name or server_hostname
        return super().wrap_bio(incoming, outgoing, server_hostname=name, **options)


@dataclass(frozen=True)
class Tls:
    authority: bytes = field(default=b"", repr=False)
    """PEM. Without it, the system's authorities count."""
    certificate: bytes = field(default=b"", repr=False)
    key: bytes = field(default=b"", repr=False)
    server_name: str = ""
    insecure: bool = False

    def context(self) -> ssl.SSLContext:
        """Raises ssl.SSLError. Unlike Python's default one, it asks for no Authority Key Identifier."""
        context = _Context(ssl.PROTOCOL_TLS_CLIENT)
        context.server_name = self.server_name
        context.minimum_version = ssl.TLSVersion.TLSv1_2
        context.set_ciphers(_CIPHERS)
        context.verify_flags |= ssl.VERIFY_X509_PARTIAL_CHAIN  # an intermediate CA may be the anchor
        if self.insecure:
            context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
        elif self.authority:
            context.load_verify_locations(
                cadata=b"\n".join(_CERTIFICATE.findall(self.authority)).decode() or "none"
            )
        else:
            context.load_default_certs()
        if self.certificate:
            # OpenSSL reads a key only from a file. Without a password, it would ask the terminal for one.
            with tempfile.NamedTemporaryFile() as file:
                file.write(self.certificate + b"\n" + self.key)
                file.flush()
                context.load_cert_chain(file.name, password="")
        return context


def expiry_of(certificate: bytes) -> datetime | None:
    if not certificate:
        return None
    from cryptography import x509

    try:
        return x509.load_pem_x509_certificate(certificate).not_valid_after_utc
    except ValueError:
        return None

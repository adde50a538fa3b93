"""Certificates of the sorts that clusters have. None carries an Authority Key Identifier."""

from datetime import UTC, datetime, timedelta

from cryptography import x509
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat


class Certificate:
    def __init__(self, name, issuer=None, ca=False, seconds=3600, key=None):
        self.private = key or ec.generate_private_key(ec.SECP256R1())
        self.name = x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, name)])
        issuer, now = issuer or self, datetime.now(UTC)
        life = now - timedelta(days=1), now + timedelta(seconds=seconds)
        builder = x509.CertificateBuilder(
            issuer.name, self.name, self.private.public_key(), x509.random_serial_number(), *life
        ).add_extension(x509.BasicConstraints(ca, None), critical=False)
        if not ca:
            builder = builder.add_extension(x509.SubjectAlternativeName([x509.DNSName(name)]), critical=False)
        self.pem = builder.sign(issuer.private, hashes.SHA256()).public_bytes(Encoding.PEM).decode()
        self.key = self.private.private_bytes(Encoding.PEM, PrivateFormat.PKCS8, NoEncryption()).decode()

    def save(self, path):
        """One file with the certificate and its key."""
        path.write_text(self.pem + self.key)
        return str(path)

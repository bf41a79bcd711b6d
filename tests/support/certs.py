"""A certificate authority for tests."""

import dataclasses
import datetime
import ipaddress
import ssl
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import grpc
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

LOOPBACK = ("localhost", "127.0.0.1", "::1")


@dataclasses.dataclass
class Identity:
    """A certificate and its key, good for a server or a client."""

    cert_file: str
    key_file: str

    @property
    def settings(self) -> dict[str, str]:
        """For a `tls` block."""
        return dataclasses.asdict(self)

    def server_context(self, client_ca: str | None = None) -> ssl.SSLContext:
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain(self.cert_file, self.key_file)
        if client_ca:
            context.load_verify_locations(client_ca)
            context.verify_mode = ssl.CERT_REQUIRED
        return context

    def grpc_server_credentials(self, client_ca: str | None = None) -> Any:
        pair = Path(self.key_file).read_bytes(), Path(self.cert_file).read_bytes()
        roots = Path(client_ca).read_bytes() if client_ca else None
        return grpc.ssl_server_credentials([pair], roots, require_client_auth=bool(client_ca))


def _alternative_name(host: str) -> x509.GeneralName:
    try:
        return x509.IPAddress(ipaddress.ip_address(host))
    except ValueError:
        return x509.DNSName(host)


class Authority:
    """A second instance is an unknown CA to those who trust the first."""

    def __init__(self, parent_folder: Path) -> None:
        self._folder = Path(tempfile.mkdtemp(prefix="ca-", dir=parent_folder))
        self._key = ec.generate_private_key(ec.SECP256R1())
        self._name = self._folder.name
        self.ca_file = self._sign(self._name, self._key, x509.BasicConstraints(True, None), 1).cert_file

    def issue(self, hosts: Sequence[str] = LOOPBACK, *, expired: bool = False) -> Identity:
        names = x509.SubjectAlternativeName([_alternative_name(host) for host in hosts])
        return self._sign(hosts[0], ec.generate_private_key(ec.SECP256R1()), names, -1 if expired else 1)

    def client_context(self, identity: Identity | None = None) -> ssl.SSLContext:
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        context.load_verify_locations(self.ca_file)
        if identity:
            context.load_cert_chain(identity.cert_file, identity.key_file)
        return context

    def grpc_credentials(self, identity: Identity | None = None) -> Any:
        own = [identity.key_file, identity.cert_file] if identity else []
        return grpc.ssl_channel_credentials(*(Path(file).read_bytes() for file in [self.ca_file, *own]))

    def _sign(
        self, subject: str, key: ec.EllipticCurvePrivateKey, extension: x509.ExtensionType, days_left: int
    ) -> Identity:
        now, serial = datetime.datetime.now(datetime.UTC), x509.random_serial_number()
        certificate = (
            x509.CertificateBuilder()
            .subject_name(x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, subject)]))
            .issuer_name(x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, self._name)]))
            .public_key(key.public_key())
            .serial_number(serial)
            .not_valid_before(now - datetime.timedelta(days=2))
            .not_valid_after(now + datetime.timedelta(days=days_left))
            .add_extension(extension, critical=isinstance(extension, x509.BasicConstraints))
            .sign(self._key, hashes.SHA256())
        )
        cert_file, key_file = self._folder / f"{serial:x}.crt", self._folder / f"{serial:x}.key"
        pem = serialization.Encoding.PEM
        cert_file.write_bytes(certificate.public_bytes(pem))
        key_file.write_bytes(
            key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
        )
        return Identity(str(cert_file), str(key_file))

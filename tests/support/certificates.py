"""Throw-away certificates, made by the openssl command."""

import subprocess
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Identity:
    """PEM files: a certificate, its PKCS #8 key, and the authority that signed it."""

    cert: Path
    key: Path
    ca: Path


class Authority:
    """A new certificate authority, with its files in `directory`."""

    def __init__(self, directory: Path, name: str = "authority") -> None:
        directory.mkdir(parents=True, exist_ok=True)
        self._directory = directory
        self.cert, self._key = self._make(name)

    def issue(self, name: str, hosts: str = "DNS:localhost,IP:127.0.0.1") -> Identity:
        """A certificate for a server or a client, whose common name is `name`."""
        cert, key = self._make(
            name,
            *("-CA", str(self.cert), "-CAkey", str(self._key)),
            *("-addext", f"subjectAltName={hosts}"),
            *("-addext", "basicConstraints=critical,CA:FALSE"),
        )
        return Identity(cert, key, self.cert)

    def _make(self, name: str, *options: str) -> tuple[Path, Path]:
        cert, key = self._directory / f"{name}.crt", self._directory / f"{name}.key"
        command = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -noenc -days 2"
        files = ["-out", str(cert), "-keyout", str(key)]
        subprocess.run(
            [*command.split(), "-subj", f"/CN={name}", *files, *options],
            check=True,
            capture_output=True,
        )
        return cert, key

"""Schema registries: Apicurio's, and a mock for what that lacks, such as GUIDs and outages."""

import json
import os
import ssl
import subprocess
import threading
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any

import httpx
from google.protobuf import descriptor_pb2, message_factory

from tests.support.certificates import Identity
from tests.support.wait import wait_until
from tools.kafka.ports import free_port


@contextmanager
def real_registry(log: Path) -> Iterator[str]:
    """Gives its URL."""
    (jar,) = Path(os.environ["TICKGATE_DEV_REGISTRY"]).glob("*-runner.jar")
    port = free_port()
    url = f"http://127.0.0.1:{port}/apis/ccompat/v6"
    flags = "-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", "-Dquarkus.http.host=127.0.0.1"
    command = [os.environ["TICKGATE_DEV_JAVA"], *flags, f"-Dquarkus.http.port={port}", "-jar", jar]

    def answers() -> bool:
        try:
            return httpx.get(f"{url}/subjects", trust_env=False).is_success
        except httpx.TransportError:
            return False

    with log.open("w") as out, subprocess.Popen(command, stdout=out, stderr=out) as process:
        try:
            wait_until(answers, "the registry to start", 180)
            yield url
        finally:
            process.kill()


class MockRegistry(ThreadingHTTPServer):
    """While `down` it answers 503. With `authorization` set, it requires that header."""

    def __init__(self, identity: Identity | None = None) -> None:
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"{'https' if identity else 'http'}://127.0.0.1:{self.server_port}"
        self.down = False
        self.authorization: str | None = None
        self.asked: list[str] = []
        self.answers: dict[str, dict[str, Any]] = {}
        if identity:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.load_cert_chain(identity.cert, identity.key)
            self.socket = context.wrap_socket(self.socket, server_side=True)
        threading.Thread(target=self.serve_forever, args=(0.05,), daemon=True).start()

    def add(self, schema: object, guid: bool = False) -> bytes:
        """Registers an Avro schema, and returns the frame that names it."""
        answer = {"schema": json.dumps(schema)}
        if guid:
            name = uuid.uuid4()
            self.answers[f"/schemas/guids/{name}"] = answer
            return b"\1" + name.bytes
        number = len(self.answers) + 1
        self.answers[f"/schemas/ids/{number}"] = answer
        return b"\0" + number.to_bytes(4)

    def close(self) -> None:
        self.shutdown()
        self.server_close()


class _Handler(BaseHTTPRequestHandler):
    server: MockRegistry

    def do_GET(self) -> None:
        registry = self.server
        registry.asked.append(self.path)
        status, answer = 404, {"error_code": 40403, "message": "Schema not found"}
        if registry.down:
            status, answer = 503, {}
        elif registry.authorization not in (None, self.headers["Authorization"]):
            status, answer = 401, {"error_code": 401}
        elif self.path in registry.answers:
            status, answer = 200, registry.answers[self.path]
        body = json.dumps(answer).encode()
        self.send_response(status)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_: object) -> None:
        pass


def compile_protos(directory: Path, files: dict[str, str]) -> tuple[Path, dict[str, Any]]:
    """Returns the file of their descriptors, and the message classes by full name."""
    for name, text in files.items():
        (directory / name).write_text(text)
    out, libraries = directory / "feed.desc", Path(os.environ["TICKGATE_DEV_BUILD_ENV"])
    flags = f"-I{directory}", f"-I{libraries}/include", "--include_imports", f"-o{out}"
    subprocess.run([libraries / "bin/protoc", *flags, *files], check=True)
    descriptors = descriptor_pb2.FileDescriptorSet.FromString(out.read_bytes())
    return out, message_factory.GetMessages(descriptors.file)

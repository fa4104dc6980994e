"""A host that has neither the checkout nor the build environment."""

import os
import shlex
import shutil
import subprocess
from contextlib import closing

from tests.ops.programs import lacking
from tests.support import wait_until
from tests.support.data import ROOT
from tests.support.registry import MockRegistry


def without_the_build(program, trusted, folder, name="authority.crt"):
    """A script that runs `program` where the checkout and the build environment are empty folders,
    and where the host trusts only the authority `trusted`, in a file of this name."""
    if subprocess.run(["unshare", "--map-root-user", "--mount", "true"]).returncode != 0:
        lacking("user and mount namespaces")
    certificates = folder / "certs"
    certificates.mkdir()
    shutil.copy(trusted, certificates / name)
    subprocess.run(["openssl", "rehash", certificates], check=True)
    steps = [
        ["mount", "-t", "tmpfs", "none", os.environ["TICKGATE_DEV_CACHE"]],
        ["mount", "-t", "tmpfs", "none", str(ROOT)],
        ["mount", "--bind", str(certificates), "/etc/ssl/certs"],
        ["cd", "/"],
        ["exec", "env", "-i", str(program)],
    ]
    inside = " && ".join(map(shlex.join, steps)) + ' "$@"'
    script = folder / "isolated"
    script.write_text(
        f'#!/bin/sh\nexec unshare --map-root-user --mount sh -c {shlex.quote(inside)} sh "$@"\n'
    )
    script.chmod(0o755)
    return script


def assert_https_trusts_the_host(program, authority, feed, serve, folder, monkeypatch):
    """The bundled curl gets a schema from a server that only the host's authorities vouch for."""
    isolated = without_the_build(program, authority.cert, folder, "ca-certificates.crt")
    monkeypatch.setenv("TICKGATE_TEST_BINARY", str(isolated))
    topic = feed.create(partitions=1)
    with closing(MockRegistry(authority.issue("registry"))) as registry:
        gateway = serve("--schema-registry", registry.url)
        feed.send(topic, "AAPL", registry.add({"type": "record", "name": "T", "fields": []}))
        wait_until(lambda: gateway.metric("tickgate_schemas") == 1, "a schema over https")

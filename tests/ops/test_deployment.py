"""The release archive on a host without the build, and the shipped configurations."""

import os
import re
import shlex
import shutil
import subprocess
import tarfile
from contextlib import closing
from pathlib import Path

import grpc
import pytest

from tests.ops.programs import lacking
from tests.ops.prometheus import prometheus
from tests.support import Feed, assert_exactly, binary, run_tickgate
from tests.support.data import ROOT
from tools import package
from tools.kafka import free_port


@pytest.fixture(scope="module")
def unpacked(tmp_path_factory):
    folder = tmp_path_factory.mktemp("release")
    with tarfile.open(package.make_archive(binary().resolve(), folder, compression=0)) as archive:
        archive.extractall(folder / "some place", filter="data")
    os.unlink(archive.name)
    yield next((folder / "some place").iterdir())
    shutil.rmtree(folder)


def without_the_build(program, trusted, folder):
    """A script that runs `program` where the checkout and the build environment are empty folders,
    and where the host trusts only the authority `trusted`."""
    if subprocess.run(["unshare", "--map-root-user", "--mount", "true"]).returncode != 0:
        lacking("user and mount namespaces")
    certificates = folder / "certs"
    certificates.mkdir()
    shutil.copy(trusted, certificates)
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


def make_token(file, name, *flags):
    made = run_tickgate("token", "--tokens", file, "--name", name, *flags)
    assert made.returncode == 0, made.stderr
    return made.stdout.strip()


def rooted_at(folder, text):
    return re.sub(r"/etc/tickgate|/var/lib/tickgate", str(folder), text)


def assert_serves(gateway, feed, topic, authority, token):
    gateway.credentials = grpc.ssl_channel_credentials(authority.cert.read_bytes())
    gateway.token = token
    stream = gateway.subscribe(topics=[topic], symbols=["AAPL"])
    sent = feed.trades(topic, ["AAPL"], each=5)
    assert_exactly(stream.take(5), sent)


def test_archive_serves_tls_from_a_kafka_with_sasl(
    unpacked, sasl_kafka, authority, serve, tmp_path, monkeypatch
):
    isolated = without_the_build(unpacked / "bin/tickgate", authority.cert, tmp_path)
    monkeypatch.setenv("TICKGATE_TEST_BINARY", str(isolated))
    identity = authority.issue("release")
    shutil.copy(identity.cert, tmp_path / "tls.crt")
    shutil.copy(identity.key, tmp_path / "tls.key")
    (tmp_path / "kafka-password").write_text(sasl_kafka.sasl.password)
    token = make_token(tmp_path / "tokens", "desk")
    # It names no authority for Kafka, so the bundled OpenSSL has to find the host's.
    config = (unpacked / "deploy/systemd/tickgate.yaml").read_text()
    config = config.replace("/var/lib/tickgate", "/var/lib/tickgate/state")
    (tmp_path / "tickgate.yaml").write_text(rooted_at(tmp_path, config))

    with closing(Feed(sasl_kafka.address)) as feed:
        topic = feed.create(partitions=2)
        flags = ["--config", tmp_path / "tickgate.yaml", "--brokers", sasl_kafka.sasl_address]
        gateway = serve(*flags, feed=feed)
        assert_serves(gateway, feed, topic, authority, token)
        loaded = Path(f"/proc/{gateway.pid}/maps").read_text()
        assert f"{unpacked}/lib/libssl.so" in loaded
        with prometheus(tmp_path, gateway.http_address) as ask:
            (consumed,) = ask("query", query="sum(tickgate_records_consumed_total)")["result"]
            assert consumed["value"][1] == "5"
        gateway.close()


def test_archive_has_licences_and_no_path_of_the_build(unpacked):
    notice = (unpacked / "third_party/NOTICE").read_text()
    for name in "librdkafka", "libgrpc", "openssl", "rocksdb", "libstdcxx", "cli11", "cpp-httplib":
        assert f"\n{name} " in notice
        assert any((unpacked / "third_party" / name).iterdir())
    build_path = os.fsencode(os.environ["TICKGATE_DEV_BUILD_ENV"])
    files = [file for file in unpacked.rglob("*") if file.is_file()]
    assert [file.name for file in files if build_path in file.read_bytes()] == []


def test_relocation_keeps_every_offset():
    env = Path("/a/long/enough/path/to/the/environment")
    data = b"x\0%b/ssl/certs\0%b/a:%b/b\0y" % ((bytes(env),) * 3)
    moved = package.relocate(data, env)
    assert len(moved) == len(data)
    assert moved.rindex(b"\0/opt/tickgate/a:/opt/tickgate/b\0") == data.rindex(b"\0/a/long")
    assert moved.startswith(b"x\0/etc/ssl/certs\0")
    with pytest.raises(package.PackageError, match="too short"):
        package.relocate(b"/e/lib\0", Path("/e"))


def test_kubernetes_arguments_and_settings_start_a_member(feed, serve, authority, tmp_path):
    manifests = ROOT / "deploy/kubernetes"
    for folder in "config", "tls", "access":
        (tmp_path / folder).mkdir()
    config = (manifests / "replicas/tickgate.yaml").read_text()
    (tmp_path / "config/tickgate.yaml").write_text(rooted_at(tmp_path, config))
    identity = authority.issue("pod")
    for name, file in (
        ("tls.crt", identity.cert),
        ("tls.key", identity.key),
        ("ca.crt", identity.ca),
    ):
        shutil.copy(file, tmp_path / "tls" / name)
    tokens = tmp_path / "access/tokens"
    (tmp_path / "access/peer-token").write_text(make_token(tokens, "members", "--member"))
    token = make_token(tokens, "desk")
    member = rooted_at(tmp_path, (manifests / "group/member.yaml").read_text())
    address = f"127.0.0.1:{free_port()}"
    member = re.sub(r"\$\(POD_NAME\)[^:]*:\d+", address, member)
    flags = re.findall(r"- (--.*)", member.replace("$(POD_NAMESPACE)", feed.name))

    topic = feed.create(partitions=2)
    gateway = serve(*flags, "--listen", address)
    assert_serves(gateway, feed, topic, authority, token)
    assert gateway.status().history.bytes_limit > 0
    assert gateway.status().group.name == f"tickgate-{feed.name}"

"""The release archive on a host without the build, and the shipped configurations."""

import os
import re
import shutil
import subprocess
import tarfile
import textwrap
import time
from contextlib import closing
from pathlib import Path

import grpc
import pytest

from tests.ops.isolation import assert_https_trusts_the_host, without_the_build
from tests.ops.prometheus import prometheus
from tests.support import Feed, assert_exactly, assert_rows, binary, run_tickgate
from tests.support.data import ROOT
from tools import package, package_symbols
from tools.kafka import free_port

BUILD_ENV = Path(os.environ["TICKGATE_DEV_BUILD_ENV"])
MANIFESTS = ROOT / "deploy/kubernetes"
REPLICA = (MANIFESTS / "replicas/statefulset.yaml").read_text()
MEMBER = (MANIFESTS / "group/member.yaml").read_text()


@pytest.fixture(scope="module")
def unpacked(tmp_path_factory):
    folder = tmp_path_factory.mktemp("release")
    with tarfile.open(package.make_archive(binary().resolve(), folder, compression=0)) as archive:
        archive.extractall(folder / "some place", filter="data")
    os.unlink(archive.name)
    yield next((folder / "some place").iterdir())
    shutil.rmtree(folder)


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


def test_archive_finds_the_hosts_authorities_for_https(
    unpacked, authority, feed, serve, tmp_path, monkeypatch
):
    program = unpacked / "bin/tickgate"
    assert_https_trusts_the_host(program, authority, feed, serve, tmp_path, monkeypatch)


def test_archive_runs_on_the_oldest_glibc(unpacked):
    version = ".".join(map(str, package_symbols.GLIBC))
    assert f"sysroot_linux-64={version}\n" in (ROOT / "environment.yml").read_text()
    (glibc,) = BUILD_ENV.glob("*/sysroot/lib64")
    loader = [glibc / "ld-linux-x86-64.so.2", "--library-path", glibc]
    program = unpacked / "bin/tickgate"
    loaded = subprocess.check_output([*loader, "--list", program], text=True)
    for path in re.findall(r"=> (.*) \(", loaded):
        assert path.startswith((str(glibc), str(unpacked))), loaded
    # Every symbol is looked up at the start, used or not.
    subprocess.run([*loader, program, "--version"], env={"LD_BIND_NOW": "1"}, check=True)


def test_a_newer_symbol_or_an_unshipped_library_is_named(tmp_path):
    (tmp_path / "libc.c").write_text("void arc4random(void) {}")
    (tmp_path / "versions").write_text("GLIBC_2.36 { arc4random; };")
    (tmp_path / "user.c").write_text("void arc4random(void); void use(void) { arc4random(); }")
    for arguments in (
        "libc.c -o libnewer.so -Wl,--version-script=versions",
        "user.c -o libuser.so -L. -lnewer",
    ):
        command = [BUILD_ENV / "bin/gcc", "-shared", "-fPIC", "-nostdlib", *arguments.split()]
        subprocess.run(command, cwd=tmp_path, check=True)
    unmet = package_symbols.unmet_needs([tmp_path / "libuser.so"], BUILD_ENV / "bin/readelf")
    assert list(unmet) == [
        "libuser.so needs libnewer.so, which is not shipped",
        "libuser.so needs GLIBC_2.36, for arc4random",
    ]


def test_compose_refers_only_to_what_the_archive_has(unpacked):
    compose = (unpacked / "deploy/compose.yaml").read_text()
    context = (unpacked / "deploy" / re.search(r"context: (.*)", compose)[1]).resolve()
    assert context == unpacked.resolve()
    dockerfile = context / re.search(r"dockerfile: (.*)", compose)[1]
    admitted = re.findall(r"^!(.*)", Path(f"{dockerfile}.dockerignore").read_text(), re.MULTILINE)
    assert {entry.name for entry in context.iterdir()} <= set(admitted)
    mounts = re.findall(r"(\./[\w/.]+):/", compose)
    assert mounts and all((unpacked / "deploy" / mount).exists() for mount in mounts)


@pytest.mark.parametrize("context", ["tickgate-1", "checkout", "checkout/dist", "empty"])
def test_the_images_first_step_finds_the_release(context, tmp_path):
    for folder in "tickgate-1/bin", "checkout/dist", "empty":
        (tmp_path / folder).mkdir(parents=True)
    (tmp_path / "tickgate-1/bin/tickgate").touch()
    shutil.make_archive(tmp_path / "checkout/dist/tickgate-1", "gztar", tmp_path, "tickgate-1")
    step = re.search(r"^RUN ((.*\\\n)*.*)", (ROOT / "deploy/Dockerfile").read_text(), re.MULTILINE)
    script = step[1].replace("/opt/tickgate", str(tmp_path / "image"))
    done = subprocess.run(["sh", "-c", script], cwd=tmp_path / context, capture_output=True)
    if context == "empty":
        assert done.returncode == 1 and b"./dev package" in done.stderr
    else:
        assert done.returncode == 0 and (tmp_path / "image/bin/tickgate").exists()


def test_archive_has_licences_and_no_path_of_the_build(unpacked):
    notice = (unpacked / "third_party/NOTICE").read_text()
    for name in "libgrpc", "openssl", "rocksdb", "libstdcxx", "libcurl", *package.BUILT_IN_PACKAGES:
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


@pytest.fixture
def pod(feed, serve, authority, tmp_path):
    """pod(manifest) runs its init container and its gateway, always on one volume."""
    for folder in "config", "tls", "access":
        (tmp_path / folder).mkdir()
    config = (MANIFESTS / "replicas/tickgate.yaml").read_text()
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
    address = f"127.0.0.1:{free_port()}"

    def start(manifest):
        init = re.search(r"- \|\n((?: {14}.*\n)+)", REPLICA)[1]
        subprocess.run(["sh", "-ec", textwrap.dedent(init)], cwd=tmp_path, check=True)
        text = re.sub(r"\$\(POD_NAME\)[^:]*:\d+", address, rooted_at(tmp_path, manifest))
        flags = re.findall(r"- (--.*)", text.replace("$(POD_NAMESPACE)", feed.name))
        gateway = serve(*flags, "--listen", address)
        gateway.credentials = grpc.ssl_channel_credentials(authority.cert.read_bytes())
        gateway.token = token
        return gateway

    return start


def test_kubernetes_arguments_and_settings_start_a_member(feed, pod, authority):
    topic = feed.create(partitions=2)
    gateway = pod(MEMBER)
    assert_serves(gateway, feed, topic, authority, gateway.token)
    assert gateway.status().history.bytes_limit > 0
    assert gateway.status().group.name == f"tickgate-{feed.name}"


def test_kubernetes_replicas_become_a_group_and_back(feed, pod):
    topic = feed.create(partitions=1)
    replica = pod(REPLICA)
    # Beyond the look-back, so only the replica's checkpoint can bring it back.
    old = feed.trades(topic, ["AAPL"], time=time.time() - 86_400)
    replica.wait_for(old)
    replica.close()

    member = pod(MEMBER)
    assert member.status().group.name == f"tickgate-{feed.name}"
    member.close()
    assert_rows(pod(REPLICA).snapshot(topics=[topic], all_symbols=True).all(), old)


def test_kubernetes_member_of_the_first_manifests_keeps_its_folder(feed, pod, tmp_path):
    feed.create(partitions=1)
    pod(re.sub(r"--state-dir=.*", "--state-dir=/var/lib/tickgate/state", MEMBER)).close()
    folder = (tmp_path / "state").stat().st_ino

    pod(REPLICA).close()
    member = pod(MEMBER)
    (flag,) = (flag for flag in member.args if flag.startswith("--state-dir="))
    assert Path(flag.removeprefix("--state-dir=")).stat().st_ino == folder

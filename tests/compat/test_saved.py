"""What each release saved opens whole in this build, and gives that release's answers."""

import base64
import json
import shutil
from contextlib import ExitStack, chdir, closing

import pytest
import tickgate
from tickgate.v1 import market_data_pb2 as pb

from tests.compat.deployment import OPERATOR, SAVED, Site, places, rights, rows


@pytest.fixture(scope="module", params=sorted(SAVED.iterdir()), ids=lambda saved: saved.name)
def site(request, tmp_path_factory):
    with ExitStack() as stack:
        yield Site.unpack(stack, request.param, tmp_path_factory.mktemp("site"))


@pytest.fixture(scope="module")
def answers(site):
    return json.loads((site.folder / "answers.json").read_text())


@pytest.fixture(scope="module")
def lone(site):
    return site.lone()


@pytest.fixture(scope="module")
def member(site, answers):
    """It starts without its state folder, so it has only the state topic to go by."""
    (site.folder / "member").rename(site.folder / "member-as-saved")
    return site.member(answers["callers"][OPERATOR]["token"])


def cursors(site, form):
    found = [c for c in json.loads((site.folder / "cursors.json").read_text()) if form in c]
    assert found and all(cursor["then"] for cursor in found)
    return found


def test_a_lone_gateways_state_folder(site, lone, answers):
    assert rows(lone, pb.FORMAT_RAW) == answers["lone"]
    from_the_look_back = site.lone(state="empty").snapshot(all_symbols=True).all()
    assert not from_the_look_back, "the rows must come from the checkpoints alone"


def test_a_groups_state_topic_with_the_topic_settings_of_the_configuration(member, answers):
    assert rows(member, pb.FORMAT_TYPED) == answers["member"]


def test_a_members_state_folder(site, member, answers):
    member.stop()
    shutil.rmtree(site.folder / "member")
    shutil.copytree(site.folder / "member-as-saved", site.folder / "member")
    with chdir(site.folder):
        member.start()
    assert rows(member, pb.FORMAT_TYPED) == answers["member"]


def test_the_configurations_other_settings(member):
    status = member.status()
    assert status.group.name == "saved"
    assert (status.totals.buffered_bytes_limit, status.totals.replay_readers) == (200_000_000, 2)
    assert "info" in {json.loads(line)["level"] for line in member.log.splitlines()}


def test_the_tokens_file(site, member, answers):
    for name, saved in answers["callers"].items():
        with site.calling(member, name, saved["token"]) as caller:
            assert rights(caller) == saved["rights"], name


def test_protobuf_cursors(site, lone, member):
    for saved in cursors(site, "protobuf"):
        cursor = pb.Cursor.FromString(base64.b64decode(saved["protobuf"]))
        request = {"topics": saved["topics"], "all_symbols": True, "resume": cursor}
        for gateway in lone, member:
            with closing(gateway.subscribe(**request)) as stream:
                stream.notice("CAUGHT_UP")
            assert places(stream.updates) == saved["then"]
            assert not stream.notices("GAP")


def test_python_cursors(site, lone):
    with tickgate.connect(lone.address) as md:
        for saved in cursors(site, "python"):
            topics = saved["topics"] or None
            with md.subscribe(topics, all_symbols=True, resume=saved["python"]) as stream:
                assert places(stream.catch_up().itertuples()) == saved["then"]

"""The shipped stubs are those of proto/."""

import os
import subprocess
from pathlib import Path

import grpc
from google.protobuf import descriptor_pb2
from tickgate.v1 import market_data_pb2 as pb
from tickgate.v1 import market_data_pb2_grpc

from tests.python.helpers import run_python
from tests.support.data import ROOT

STALE = "the stubs differ from proto/: run ./dev exec python python/generate_stubs.py"


def without_json_names(messages):
    for message in messages:
        for field in message.field:
            field.ClearField("json_name")
        without_json_names(message.nested_type)


def test_the_stubs_match_the_proto(tmp_path):
    tools = Path(os.environ["TICKGATE_DEV_BUILD_ENV"])
    includes = [f"-I{ROOT}/proto", f"-I{tools}/include"]
    output = tmp_path / "descriptors"
    subprocess.run([tools / "bin/protoc", *includes, f"-o{output}", pb.DESCRIPTOR.name], check=True)
    [current] = descriptor_pb2.FileDescriptorSet.FromString(output.read_bytes()).file
    shipped = descriptor_pb2.FileDescriptorProto.FromString(pb.DESCRIPTOR.serialized_pb)
    without_json_names([*current.message_type, *shipped.message_type])
    assert shipped == current, STALE

    with grpc.insecure_channel("127.0.0.1:0") as never_dialled:
        stub = market_data_pb2_grpc.MarketDataStub(never_dialled)
    assert set(vars(stub)) == {method.name for method in current.service[0].method}, STALE


def test_importing_does_not_import_pandas():
    program = "import sys, tickgate; print({'pandas', 'pyarrow', 'numpy'} & set(sys.modules))"
    assert run_python(program) == "set()\n"

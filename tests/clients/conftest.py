"""Fixtures for the example clients."""

import select
import socket
from contextlib import ExitStack, closing

import pytest

from tests.clients.examples import Example


@pytest.fixture
def unwanted_proxy():
    """Variables that name an HTTP proxy. It never answers, and no client may connect to it."""
    with socket.create_server(("127.0.0.1", 0)) as listener:
        url = f"http://127.0.0.1:{listener.getsockname()[1]}"
        lower = {"http_proxy": url, "https_proxy": url, "grpc_proxy": url}
        lower |= {"no_proxy": "", "no_grpc_proxy": ""}
        yield lower | {name.upper(): value for name, value in lower.items()}
        assert not select.select([listener], [], [], 0)[0], "a client went to the HTTP proxy"


@pytest.fixture
def run_example(unwanted_proxy, tmp_path_factory):
    """run_example(language, addresses, topic, symbols) gives an Example, and later kills it."""

    def run(language, *arguments):
        example = Example(language, *arguments, tmp_path_factory.mktemp(language), unwanted_proxy)
        return stack.enter_context(closing(example))

    with ExitStack() as stack:
        yield run

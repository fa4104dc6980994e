"""What the Python tests share. The fixtures are in tests/conftest.py."""

from tests.support.certificates import Authority, Identity
from tests.support.data import real_data
from tests.support.feed import Feed, Record, option, trade
from tests.support.flow import flowing
from tests.support.gateway import Gateway, binary, run_tickgate
from tests.support.metrics import Metrics
from tests.support.stream import Stream
from tests.support.tally import Tally, assert_exactly, assert_rows, tally
from tests.support.wait import DEADLINE, wait_until

__all__ = [
    "DEADLINE",
    "Authority",
    "Feed",
    "Gateway",
    "Identity",
    "Metrics",
    "Record",
    "Stream",
    "Tally",
    "assert_exactly",
    "assert_rows",
    "binary",
    "flowing",
    "option",
    "real_data",
    "run_tickgate",
    "tally",
    "trade",
    "wait_until",
]

"""Market data from a tickgate gateway, as updates and DataFrames.

>>> md = tickgate.connect("localhost:50051")
>>> md.history("equity.bars_1m", "AAPL", start="-2h")

pandas and pyarrow are imported when the first frame is built.
"""

from tickgate._client import Client
from tickgate._connect import connect
from tickgate._stream import Stream
from tickgate._table import Table
from tickgate._transport import Tls
from tickgate.errors import (
    AuthenticationError,
    Error,
    ForkError,
    GapError,
    GapWarning,
    InvalidArgumentError,
    LimitError,
    NotFoundError,
    OutOfOrderWarning,
    PermissionDeniedError,
    PublishError,
    StaleWarning,
    TickgateWarning,
    UnavailableError,
    UnknownFieldWarning,
    UnknownSymbolWarning,
)
from tickgate.v1.market_data_pb2 import Update

__version__ = "0.2.0"

__all__ = [
    "AuthenticationError",
    "Client",
    "Error",
    "ForkError",
    "GapError",
    "GapWarning",
    "InvalidArgumentError",
    "LimitError",
    "NotFoundError",
    "OutOfOrderWarning",
    "PermissionDeniedError",
    "PublishError",
    "StaleWarning",
    "Stream",
    "Table",
    "TickgateWarning",
    "Tls",
    "UnavailableError",
    "UnknownFieldWarning",
    "UnknownSymbolWarning",
    "Update",
    "connect",
]

"""The exceptions and warnings of the client."""


class Error(Exception):
    """The base of every exception here."""


class InvalidArgumentError(Error, ValueError):
    """An argument makes no sense, to the client or to the gateway."""


class NotFoundError(Error, LookupError):
    """There is no such topic."""


class AuthenticationError(Error):
    """The token or certificate is missing, wrong, expired or revoked, or cannot be fetched."""


class PermissionDeniedError(Error):
    """The token or certificate is not entitled to a topic or symbol."""


class LimitError(Error):
    """A limit was reached, or the stream was too slow and had asked to be disconnected."""


class UnavailableError(Error, ConnectionError):
    """No gateway answered in time."""


class ForkError(Error, RuntimeError):
    """The process was forked from one that had used the client."""


class GapError(Error):
    """Kafka no longer holds records of the stream. Reading again goes on after the gap.

    The offsets run from `first_offset` up to but not including `end_offset`. `reason` is
    "retention", "truncated", "topic_recreated" or "before_retention".
    """

    topic: str
    partition: int
    first_offset: int
    end_offset: int
    reason: str


class PublishError(Error):
    """Publishing failed after some rows were written, or may have been.

    Each list has positions of rows, as for `DataFrame.iloc`. Only those in `not_written` can be
    sent again without the risk of a duplicate.
    """

    written: list[int]
    maybe_written: list[int]
    not_written: list[int]


class TickgateWarning(UserWarning):
    """The base of every warning here."""


class UnknownSymbolWarning(TickgateWarning):
    """The gateway has not seen a symbol. A stream stays open, in case it appears."""


class UnknownFieldWarning(TickgateWarning):
    """The gateway has not seen a name in `where` or `columns`. A stream stays open."""


class GapWarning(TickgateWarning):
    """A gap under on_gap="warn", or an answer that may lack evicted or badly timed records."""


class OutOfOrderWarning(TickgateWarning):
    """A partition's Kafka times step back, so a replay is not in time order there."""


class StaleWarning(TickgateWarning):
    """The gateway or its Kafka cannot be reached, or a stream is being read late."""

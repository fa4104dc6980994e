"""How a benchmark fails."""


class BenchError(Exception):
    """A run that gives no valid figures."""

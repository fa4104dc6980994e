"""Reading from the client with a deadline."""

import itertools
import subprocess
import sys

import pandas as pd

from tests.support import DEADLINE


def take(stream, count):
    updates = list(itertools.islice(stream.updates(duration=DEADLINE), count))
    assert len(updates) == count, f"{len(updates)} of {count} updates came; {stream!r}"
    return updates


def take_rows(stream, count):
    frames = []
    for frame in stream.frames(duration=DEADLINE):
        frames.append(frame)
        if sum(map(len, frames)) >= count:
            return pd.concat(frames, ignore_index=True)
    raise AssertionError(f"{sum(map(len, frames))} of {count} rows came; {stream!r}")


def rows(frame):
    return list(frame.itertuples())


def run_python(program, *args, python=sys.executable, **how):
    """The output of a program, which must exit by itself, with status 0."""
    command = [python, "-c", program, *map(str, args)]
    done = subprocess.run(command, capture_output=True, text=True, timeout=DEADLINE, **how)
    assert done.returncode == 0, done.stderr
    return done.stdout

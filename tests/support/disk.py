"""A file system that is small enough to fill."""

import shlex
import subprocess

from tests.ops.programs import lacking
from tests.support.gateway import binary


def on_a_small_disk(disk, script):
    """Makes a script that runs tickgate with a file system of 2 MiB at `disk`, for it alone."""
    unshare = ["unshare", "--map-root-user", "--mount"]
    if subprocess.run([*unshare, "true"]).returncode != 0:
        lacking("user and mount namespaces")
    disk.mkdir()
    inside = 'mount -t tmpfs -o size=2m none "$0" && exec "$@"'
    command = shlex.join([*unshare, "sh", "-c", inside, str(disk), str(binary().resolve())])
    script.write_text(f'#!/bin/sh\nexec {command} "$@"\n')
    script.chmod(0o755)
    return script

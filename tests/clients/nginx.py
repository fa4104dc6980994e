"""nginx as a child process, with the configuration that ships."""

import os
import re
import signal
import socket
import subprocess

from tests.support import wait_until
from tests.support.data import ROOT
from tools.kafka.ports import free_port

SHIPPED = (ROOT / "deploy/nginx/tickgate.conf").read_text()

# Stands for the host's nginx.conf. Paths are under the prefix.
_MAIN = """
daemon off;
pid nginx.pid;
events {}
http {
    access_log off;
    client_body_temp_path temp;
    fastcgi_temp_path temp;
    proxy_temp_path temp;
    scgi_temp_path temp;
    uwsgi_temp_path temp;
    include tickgate.conf;
}
"""


class Nginx:
    """In front of two gateways, on a port that it keeps over a restart."""

    def __init__(self, directory, gateways, config=SHIPPED):
        self._directory, self._port, self._process = directory, free_port(), None
        self.address = f"127.0.0.1:{self._port}"
        ours = [self.address, *(gateway.address for gateway in gateways)]
        config, count = re.subn(r"127\.0\.0\.1:5005(\d)", lambda at: ours[int(at[1])], config)
        assert count == len(ours)
        (directory / "tickgate.conf").write_text(config)
        # Under root, workers would become a user who cannot enter the folder.
        user = "user root;" if os.geteuid() == 0 else ""
        (directory / "nginx.conf").write_text(user + _MAIN)

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        self.kill()

    def start(self):
        command = ["nginx", "-p", self._directory, "-c", "nginx.conf", "-e", "stderr"]
        self._process = subprocess.Popen(command, stdin=subprocess.DEVNULL, process_group=0)
        wait_until(lambda: self._process.poll() is not None or self._listens(), "nginx")
        assert self._process.poll() is None, "nginx did not start"

    def kill(self):
        """With its workers, so that every connection breaks."""
        if self._process is not None:
            os.killpg(self._process.pid, signal.SIGKILL)
            self._process.wait()
            self._process = None
            wait_until(lambda: not self._listens(), "nginx's workers to go")

    def _listens(self):
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", self._port)) == 0

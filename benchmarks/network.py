"""Workers in a network namespace of their own, where nothing else can reach their ports."""

import json
import os
import subprocess
from pathlib import Path

FIRST_PORT = 2222


class PrivateNetwork:
    """Raises `OSError` where the system cannot make one."""

    def __init__(self):
        holding = "ip link set lo up && echo ready && exec cat"
        self._holder = subprocess.Popen(
            ["unshare", "--user", "--map-root-user", "--net", "sh", "-c", holding],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        )
        self._processes = [self._holder]
        if (answer := self._holder.stdout.readline().strip()) != "ready":
            self.__exit__()
            raise OSError(answer)

    def worker(self, index, count, command, **options):
        cluster = {"worker": [f"127.0.0.1:{FIRST_PORT + each}" for each in range(count)]}
        config = json.dumps({"cluster": cluster, "task": {"type": "worker", "index": index}})
        enter = [
            "nsenter",
            f"--target={self._holder.pid}",
            "--user",
            "--net",
            "--preserve-credentials",
        ]
        self._processes.append(
            subprocess.Popen([*enter, *command], env=os.environ | {"TF_CONFIG": config}, **options)
        )
        return self._processes[-1]

    def bytes_sent(self):
        lines = Path(f"/proc/{self._holder.pid}/net/dev").read_text().splitlines()
        return next(int(line.split()[9]) for line in lines if line.split()[0] == "lo:")

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for process in self._processes:
            with process:
                process.kill()

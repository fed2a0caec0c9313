"""The workers that `TF_CONFIG` names, and waiting for them to start."""

import faulthandler
import ipaddress
import os
import socket
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Annotated, Literal

import psutil
from pydantic import BaseModel, Field, ValidationError

from logreg.config.schema import Strategy
from logreg.errors import ConfigError, TrainingError, listed

EXAMPLE = (
    '{"cluster": {"worker": ["host1:2222", "host2:2222"]}, "task": {"type": "worker", "index": 0}}'
)
RESUME_ADVICE = (
    "Once all can run, start each again, by `logreg resume RUN` if the run has a folder."
)
SECONDS_BETWEEN_TRIES = 0.05

Job = Literal["chief", "worker"]
Address = Annotated[str, Field(pattern=r"^\S+:([1-5]?\d{1,4}|6[0-4]\d{3}|65[0-4]\d\d|655[0-2]\d)$")]


class _Task(BaseModel):
    type: Job
    index: Annotated[int, Field(ge=0)] = 0


class _TfConfig(BaseModel):
    cluster: dict[Job, list[Address]]
    task: _Task


@dataclass(frozen=True)
class Cluster:
    addresses: tuple[str, ...]
    """The chief's first."""
    index: int


def is_chief(settings: Strategy) -> bool:
    """Also refuses a cluster that cannot start, before any data is read."""
    if settings.name != "multi_worker":
        return True
    cluster = read_cluster()
    if not settings.trust_network and (public := _public_addresses()):
        raise ConfigError(
            f"strategy.name is multi_worker, but this machine has the public address {public[0]}. "
            "The worker's port listens there too, and whoever reaches it can run code as you. "
            "Close that port with a firewall, and then set strategy.trust_network: true."
        )
    return cluster.index == 0


def _public_addresses() -> list[str]:
    internet = socket.AF_INET, socket.AF_INET6
    found = (
        own.address
        for each in psutil.net_if_addrs().values()
        for own in each
        if own.family in internet
    )
    return [address for address in found if ipaddress.ip_address(address).is_global]


def read_cluster() -> Cluster:
    def refusal(problem: str) -> ConfigError:
        return ConfigError(
            f"strategy.name is multi_worker, but the environment variable TF_CONFIG {problem}. "
            f"Set it on each worker, with that worker's index: {EXAMPLE}"
        )

    if not os.environ.get("TF_CONFIG"):
        raise refusal("is not set")
    try:
        config = _TfConfig.model_validate_json(os.environ["TF_CONFIG"])
    except ValidationError as error:
        first = error.errors()[0]
        reason = "write host:port" if "pattern" in first["type"] else first["msg"]
        place = ".".join(map(str, first["loc"])).removesuffix(".[key]") or "its syntax"
        raise refusal(f"is wrong in {place} ({reason})") from None
    chiefs, task = config.cluster.get("chief", []), config.task
    addresses = (*chiefs, *config.cluster.get("worker", []))
    if task.index >= len(config.cluster.get(task.type, [])):
        raise refusal(f"lists no {task.type} with the index {task.index}")
    if len(chiefs) > 1 or len(set(addresses)) < len(addresses):
        raise refusal("lists two chiefs, or one address twice")
    return Cluster(addresses, task.index + (len(chiefs) if task.type == "worker" else 0))


def wait_for_workers(cluster: Cluster, seconds: float) -> None:
    """Keep this worker's port open until all the others' are."""
    deadline, absent = time.monotonic() + seconds, list(cluster.addresses)
    host, port = _endpoint(absent.pop(cluster.index))
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        listener = socket.create_server(("", port), family=family, backlog=4096)
    except OSError as error:
        raise TrainingError(
            f"This worker cannot listen on port {port}: {error.strerror}. End what is using it, "
            "or choose another port in TF_CONFIG."
        ) from None
    with listener:
        while absent := [address for address in absent if not _answers(address)]:
            if time.monotonic() > deadline:
                raise TrainingError(
                    f"No worker started at {listed(absent)} within {seconds:g} seconds. Check "
                    f"TF_CONFIG and the network, or raise strategy.timeout. {RESUME_ADVICE}"
                )
            time.sleep(SECONDS_BETWEEN_TRIES)


@contextmanager
def ended_after(seconds: float, message: str) -> Iterator[None]:
    """End the process with status 1, for a call that can hang while it holds the interpreter.

    Only `faulthandler` acts then. A second process turns its stack dump into the message.
    """
    script = "import sys; sys.stdin.read(1) and print(sys.argv[1], file=sys.stderr)"
    with subprocess.Popen([sys.executable, "-Ic", script, message], stdin=subprocess.PIPE) as voice:
        assert voice.stdin
        faulthandler.dump_traceback_later(seconds, file=voice.stdin, exit=True)
        try:
            yield
        finally:
            faulthandler.cancel_dump_traceback_later()


def _endpoint(address: str) -> tuple[str, int]:
    host, _, port = address.rpartition(":")
    return host.strip("[]"), int(port)


def _answers(address: str) -> bool:
    try:
        with socket.create_connection(_endpoint(address), timeout=1):
            return True
    except OSError, UnicodeError:
        return False

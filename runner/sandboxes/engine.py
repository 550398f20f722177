"""The Docker engine: its client, task images, and byte streams to containers."""

import hashlib
import io
import select
import socket
import ssl
import struct
import tarfile
import threading
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from functools import cache
from typing import Any

import docker
from docker.errors import DockerException, ImageNotFound

from runner.files import Files
from runner.formats.task import Task
from runner.sandboxes.base import SandboxError

DEFAULT_IMAGE = "debian:bookworm-slim"

_image_locks: defaultdict[str, threading.Lock] = defaultdict(threading.Lock)


@cache
def client() -> Any:
    return docker.from_env(timeout=120, max_pool_size=256).api


def unavailable() -> str | None:
    try:
        docker.from_env(timeout=5).close()
    except (DockerException, OSError):
        return "No Docker engine answers: start one, or set DOCKER_HOST."
    return None


@contextmanager
def failures(doing: str, category: str = "sandbox_setup") -> Iterator[None]:
    try:
        yield
    except (DockerException, OSError) as error:
        cause = getattr(error, "explanation", None) or str(error) or "it timed out"
        raise SandboxError(f"Docker could not {doing}: {cause}", category) from error


def image_for(task: Task) -> dict[str, Any]:
    """Pulls or builds the task's image, once for each content, and describes it."""
    builds = not task.image and "Dockerfile" in task.environment
    name = task.image or DEFAULT_IMAGE
    if builds:
        context = to_tar(task.environment)
        name = f"trialbook-task:{hashlib.sha256(context).hexdigest()[:32]}"
    with _image_locks[name]:
        with suppress(ImageNotFound):
            return dict(client().inspect_image(name))
        if builds:
            progress = client().build(
                fileobj=io.BytesIO(context),
                custom_context=True,
                tag=name,
                labels={"trialbook.image": "task"},
                rm=True,
                forcerm=True,
                decode=True,
                timeout=task.header.sandbox.build_timeout_sec,
            )
        else:
            progress = client().pull(name, stream=True, decode=True)
        _follow(progress)
        return dict(client().inspect_image(name))


def _follow(progress: Iterable[dict[str, Any]]) -> None:
    log = ""
    for event in progress:
        log = (log + event.get("stream", ""))[-2000:]
        if "error" in event:
            raise SandboxError(f"the image was not made: {event['error']}\n{log}", "image_build")


def to_tar(files: Files) -> bytes:
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w") as archive:
        for name, file in sorted(files.items()):
            entry = tarfile.TarInfo(name)
            entry.size, entry.mode = len(file.data), file.mode
            archive.addfile(entry, io.BytesIO(file.data))
    return buffer.getvalue()


class Stream:
    """An attached connection. The engine frames its output with 8-byte headers."""

    def __init__(self, connection: Any) -> None:
        self.connection = connection
        self.socket: socket.socket = getattr(connection, "_sock", connection)
        self.socket.setblocking(False)
        self.poller = select.poll()
        self.poller.register(self.socket, select.POLLIN)
        self.buffer = b""

    def send(self, data: bytes) -> int:
        try:
            return self.socket.send(data)
        except OSError:  # Full, or gone; receive() tells which.
            return 0

    def receive(self, seconds: float) -> bytes | None:
        if not self.poller.poll(seconds * 1000):
            return b""
        try:
            data = self.socket.recv(65536)
        except (BlockingIOError, ssl.SSLWantReadError):
            return b""
        except OSError:
            return None
        if not data:
            return None
        self.buffer += data
        output = b""
        while len(self.buffer) >= 8:
            end = 8 + struct.unpack(">4xI", self.buffer[:8])[0]
            if len(self.buffer) < end:
                break
            output, self.buffer = output + self.buffer[8:end], self.buffer[end:]
        return output

    def close(self) -> None:
        if response := getattr(self.connection, "_response", None):
            response.close()
        self.connection.close()
        self.socket.close()

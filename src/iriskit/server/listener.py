"""The listening socket, which keeps strangers' connections from using up the process's file descriptors."""

import os
import socket
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

from iriskit.server import limits
from iriskit.support.errors import IrisError

Peer = tuple[str, int]


class Listener(socket.socket):
    """When it is full, a new connection takes the place of the one that has gone longest without showing the token.

    This is done at `accept`, which asyncio's own loop calls, so that it also covers a stalled TLS handshake.
    """

    def __init__(self, host: str, port: int) -> None:
        try:
            bound = socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
        except OSError as cause:
            raise IrisError(f"cannot listen on {host}, port {port}: {cause.strerror}") from cause
        super().__init__(fileno=bound.detach())
        self.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # or a short answer waits 40 ms for an ACK
        self._idle: dict[Peer, socket.socket] = {}  # oldest first
        descriptors = os.sysconf("SC_OPEN_MAX") if hasattr(os, "sysconf") else -1
        self._room = min(limits.IDLE_CONNECTIONS, descriptors // 2) if descriptors > 0 else limits.IDLE_CONNECTIONS

    def accept(self) -> tuple[socket.socket, Any]:
        if len(self._idle) > self._room:
            self._idle = {peer: connection for peer, connection in self._idle.items() if connection.fileno() >= 0}
        if len(self._idle) > self._room:
            with suppress(OSError):  # the peer may have gone
                self._idle.pop(next(iter(self._idle))).shutdown(socket.SHUT_RDWR)
            raise BlockingIOError  # the loop closes that connection, and calls again
        connection, address = super().accept()
        self._idle.pop(address[:2], None)  # a port that is used again goes to the back
        self._idle[address[:2]] = connection
        return connection, address

    @contextmanager
    def keeping(self, peer: Peer) -> Iterator[None]:
        """Keep a connection open while it carries a request that has the token."""
        connection = self._idle.pop(peer, None)
        try:
            yield
        finally:
            if connection:
                self._idle.setdefault(peer, connection)

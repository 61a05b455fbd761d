"""Loopback ports, and a relay that counts bytes."""

import contextlib
import random
import socket
import socketserver
import threading
from collections.abc import Iterator

HOST = "127.0.0.1"


def free_ports(count: int) -> int:
    """Returns the first of `count` consecutive free ports.

    They lie below the range that Linux gives to outgoing connections, so they stay free while a server restarts.
    """
    while True:
        first = random.SystemRandom().randrange(12000, 32000)
        with contextlib.suppress(OSError), contextlib.ExitStack() as held:
            for port in range(first, first + count):
                held.enter_context(socket.socket()).bind((HOST, port))
            return first


@contextlib.contextmanager
def closed_address() -> Iterator[str]:
    """An address that refuses connections. Its port is held, so no other program can answer there."""
    with socket.socket() as holder:
        holder.bind((HOST, 0))
        yield f"{HOST}:{holder.getsockname()[1]}"


class Meter(socketserver.ThreadingTCPServer):
    """Relays one port to another, and counts the bytes that clients download."""

    allow_reuse_address = True
    daemon_threads = True

    def __init__(self, port: int, target_port: int) -> None:
        super().__init__((HOST, port), socketserver.BaseRequestHandler)
        self._target_port = target_port
        self._downloads: list[int] = []
        self._clients: list[socket.socket] = []
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def take_bytes(self) -> int:
        """Returns the count since the last call."""
        downloads, self._downloads = self._downloads, []
        return sum(downloads)

    def cut(self) -> None:
        """Ends every connection, and refuses new ones."""
        self.server_close()
        for client in self._clients:
            with contextlib.suppress(OSError):
                client.shutdown(socket.SHUT_RDWR)

    def finish_request(self, request: socket.socket, client_address: object) -> None:
        self._clients.append(request)
        with socket.create_connection((HOST, self._target_port)) as server:
            threading.Thread(target=self._relay, args=(request, server, False), daemon=True).start()
            self._relay(server, request, True)

    def server_close(self) -> None:
        self.shutdown()
        super().server_close()

    def _relay(self, source: socket.socket, target: socket.socket, counted: bool) -> None:
        with contextlib.suppress(OSError):
            target.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            while chunk := source.recv(1 << 16):
                if counted:
                    self._downloads.append(len(chunk))
                target.sendall(chunk)
        with contextlib.suppress(OSError):
            target.shutdown(socket.SHUT_RDWR)

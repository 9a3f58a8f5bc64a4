"""A TCP proxy that injects network faults."""

import socket
import threading
from contextlib import contextmanager, suppress


class Proxy:
    """A proxy from a free loopback port to `target_port` whose connections can be stalled or dropped."""

    def __init__(self, target_port):
        self._target_address = ("127.0.0.1", target_port)
        self._sockets = set()
        self._listener = socket.create_server(("127.0.0.1", 0))
        self._forwarding_enabled = threading.Event()
        self._is_accepting = True
        self._forwarding_enabled.set()
        self.url = f"http://127.0.0.1:{self._listener.getsockname()[1]}"
        threading.Thread(target=self._accept_connections, daemon=True).start()

    def _accept_connections(self):
        with suppress(OSError):
            while True:
                client = self._listener.accept()[0]
                try:
                    if not self._is_accepting:
                        raise ConnectionRefusedError
                    server = socket.create_connection(self._target_address)
                except OSError:
                    client.close()
                    continue
                for source, destination in ((client, server), (server, client)):
                    source.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                    self._sockets.add(source)
                    threading.Thread(target=self._forward_bytes, args=(source, destination), daemon=True).start()

    def _forward_bytes(self, source, destination):
        with suppress(OSError):
            while chunk := source.recv(65536):
                self._forwarding_enabled.wait()
                destination.sendall(chunk)
        self._shut_down_sockets(source, destination)
        source.close()

    def _shut_down_sockets(self, *sockets):
        for sock in sockets:
            self._sockets.discard(sock)
            with suppress(OSError):
                sock.shutdown(socket.SHUT_RDWR)

    @contextmanager
    def stall_connections(self):
        """Suspend forwarding inside the block. Pending bytes are delivered afterwards."""
        self._forwarding_enabled.clear()
        try:
            yield
        finally:
            self._forwarding_enabled.set()

    @contextmanager
    def drop_connections(self):
        """Close all connections, discarding pending bytes, and refuse new connections inside the block."""
        self._is_accepting = False
        self._shut_down_sockets(*self._sockets.copy())
        try:
            yield
        finally:
            self._is_accepting = True

    def close(self):
        """Close the listener and all connections."""
        self._shut_down_sockets(self._listener, *self._sockets.copy())
        self._listener.close()

"""When bytes reached a socket, which on a busy machine is well before a thread reads them."""

import io
import socket
import struct
import sys
import time
from typing import Any

# See socket(7). Python does not export this option, and only Linux stamps TCP.
_SO_TIMESTAMPNS = 35
_TIMESPEC = struct.Struct("ll")


def stamp_arrivals(listener: socket.socket) -> None:
    """The connections that it accepts inherit this."""
    if sys.platform == "linux":
        listener.setsockopt(socket.SOL_SOCKET, _SO_TIMESTAMPNS, 1)


class Arrivals(io.RawIOBase):
    """Reads a connection. `latest` is when the last bytes came, or else when they were read."""

    def __init__(self, connection: socket.socket) -> None:
        self._connection = connection
        # A TLS socket has no recvmsg.
        self._stamped = sys.platform == "linux" and type(connection) is socket.socket
        self.latest = 0.0

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        if self._stamped:
            room = socket.CMSG_SPACE(_TIMESPEC.size)
            size, stamps, _, _ = self._connection.recvmsg_into([buffer], room)
        else:
            size, stamps = self._connection.recv_into(buffer), []
        self.latest = time.time()
        for _, _, stamp in stamps:
            seconds, nanoseconds = _TIMESPEC.unpack(stamp)
            self.latest = seconds + nanoseconds / 1e9
        return size

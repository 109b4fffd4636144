"""Asks the kernel which account holds the other end of a TCP connection within this machine."""

from __future__ import annotations

import os
import socket
import struct
import sys
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from typing import Optional

Address = tuple[str, int]
Lookup = Callable[[Address, Address], Optional[int]]
"""Gives the uid of the open socket with this local and this remote address, if there is one.

A remote port of 0 asks for the socket that listens on the local address.
"""

# These follow sock_diag(7): nlmsghdr and inet_diag_req_v2, and in the reply inet_diag_msg.
_NETLINK_SOCK_DIAG = 4
_SOCK_DIAG_BY_FAMILY = 20
_NLM_F_REQUEST = 1
_REQUEST = struct.Struct("=IHH8xBB2xI2s2s16s16sIQ")
_REPLY = struct.Struct("=4xH10xxB62xII")
_ALL_STATES = 2**32 - 1
_NO_COOKIE = 2**64 - 1
# Naming the loopback device also finds a socket that is bound to it.
_LOOPBACK_DEVICE = 1
_LISTENING = 10
_V4_MAPPED = bytes(10) + b"\xff\xff"
_ALL_UIDS = 2**32 - 1


def can_tell() -> bool:
    """Whether this system says whose a connection is."""
    return _working_lookup() is not None


def of_client(server: Address, client: Address) -> int | None:
    """Finds the uid that made a connection. None if it has hung up, or the system does not say."""
    return _ask(client, server)


def of_server(server: Address, client: Address) -> int | None:
    """Finds the uid that took a connection. Until it is accepted, it belongs to the listener."""
    account = _ask(server, client)
    return of_listener(server) if account is None else account


def of_listener(server: Address) -> int | None:
    """Finds the uid that listens on an address, or None."""
    return _ask(server, (server[0], 0))


def is_mine(account: int | None) -> bool:
    return account is not None and account == os.geteuid()


def by_netlink(local: Address, remote: Address) -> int | None:
    """Makes one lookup in the kernel's hash table, however many sockets the machine has."""
    source, target = _packed(local[0]), _packed(remote[0])
    request = _REQUEST.pack(
        *(_REQUEST.size, _SOCK_DIAG_BY_FAMILY, _NLM_F_REQUEST),
        socket.AF_INET if len(source) == 4 else socket.AF_INET6,
        *(socket.IPPROTO_TCP, _ALL_STATES),
        *(local[1].to_bytes(2, "big"), remote[1].to_bytes(2, "big"), source, target),
        *(_LOOPBACK_DEVICE, _NO_COOKIE),
    )
    with socket.socket(socket.AF_NETLINK, socket.SOCK_DGRAM, _NETLINK_SOCK_DIAG) as kernel:
        kernel.send(request)
        # The kernel has queued its reply by the time that `send` returns.
        reply = kernel.recv(8192, socket.MSG_DONTWAIT)
    if len(reply) < _REPLY.size:
        return None
    kind, state, uid, inode = _REPLY.unpack_from(reply)
    # In place of a connection that is gone, the kernel gives any listener on its port.
    is_wanted = kind == _SOCK_DIAG_BY_FAMILY and (state == _LISTENING) == (remote[1] == 0)
    # A socket that no process holds has no inode, and its uid may read 0, as root's does.
    return uid if is_wanted and inode else None


def by_proc(local: Address, remote: Address) -> int | None:
    """Reads the list of all sockets. It is for gVisor, and for kernels without sock_diag."""
    source, target = _packed(local[0]), _packed(remote[0])
    for table, prefix in (("tcp", b""), ("tcp6", _V4_MAPPED if len(source) == 4 else b"")):
        near, far = _listed(prefix + source, local[1]), _listed(prefix + target, remote[1])
        anywhere = _listed(bytes(len(prefix + source)), local[1])
        with suppress(FileNotFoundError), open(f"/proc/net/{table}", encoding="ascii") as rows:
            for fields in (row.split() for row in rows if near[-5:] in row):
                if remote[1]:
                    is_wanted = fields[1:3] == [near, far]
                else:
                    is_wanted = fields[1] in (near, anywhere) and int(fields[3], 16) == _LISTENING
                if is_wanted and fields[9] != "0":
                    return int(fields[7])
    return None


def _ask(local: Address, remote: Address) -> int | None:
    try:
        lookup = _working_lookup()
        return lookup(local, remote) if lookup else None
    except OSError:
        return None


@cache
def _working_lookup() -> Lookup | None:
    """Picks the first lookup that knows a socket of this process. WSL 1's list is empty."""
    if sys.platform != "linux" or _looks_like_others():
        return None
    with socket.socket() as probe:
        with suppress(OSError):
            probe.bind(("127.0.0.1", 0))
            probe.listen()
        for lookup in (by_netlink, by_proc):
            with suppress(OSError):
                if is_mine(lookup(probe.getsockname(), ("127.0.0.1", 0))):
                    return lookup
    return None


def _looks_like_others() -> bool:
    """In a user namespace all unmapped accounts read as one uid, which may also be this one's."""
    try:
        with open("/proc/sys/kernel/overflowuid") as overflow, open("/proc/self/uid_map") as ranges:
            mapped = sum(int(line.split()[2]) for line in ranges)
            return is_mine(int(overflow.read())) and mapped < _ALL_UIDS
    except OSError:
        return False


def _packed(host: str) -> bytes:
    """Packs an address: four bytes for IPv4, also in its IPv6 spelling, or else sixteen."""
    if ":" not in host:
        return socket.inet_pton(socket.AF_INET, host)
    return socket.inet_pton(socket.AF_INET6, host.partition("%")[0]).removeprefix(_V4_MAPPED)


def _listed(host: bytes, port: int) -> str:
    """Spells an address as /proc/net/tcp does."""
    return "".join(f"{word:08X}" for (word,) in struct.iter_unpack("=I", host)) + f":{port:04X}"

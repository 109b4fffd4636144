"""Asks the kernel which account a connection belongs to, on real sockets."""

import os
import socket
import struct
import sys

import pytest

from afterword_hooks import accounts
from tests.support.accounts import OTHER_UID, other_accounts_listener

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="only Linux is asked")
either_way = pytest.mark.parametrize("lookup", [accounts.by_netlink, accounts.by_proc])


def listener_on(host):
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        return socket.create_server((host, 0), family=family, dualstack_ipv6=host == "::")
    except (OSError, ValueError):
        pytest.skip("this machine has no IPv6")


@either_way
@pytest.mark.parametrize(
    ("bound", "called"),
    [
        ("127.0.0.1", "127.0.0.1"),
        ("0.0.0.0", "127.0.0.2"),
        ("::1", "::1"),
        ("127.0.0.1", "::ffff:127.0.0.1"),
        ("::", "127.0.0.1"),
    ],
)
def test_both_ends_are_found_in_every_family(lookup, bound, called):
    listener_on("::1" if ":" in called else bound).close()
    with listener_on(bound) as listener:
        port = listener.getsockname()[1]
        with socket.create_connection((called, port)) as client, listener.accept()[0] as served:
            for end in (client, served):
                assert lookup(end.getpeername()[:2], end.getsockname()[:2]) == os.geteuid()
        assert lookup((called, port), (called, 0)) == os.geteuid()


@either_way
@pytest.mark.parametrize("resets", [False, True])
def test_a_client_that_has_hung_up_is_nobody_even_if_its_port_is_taken_again(lookup, resets):
    with listener_on("127.0.0.1") as listener, socket.socket() as client:
        server = listener.getsockname()
        client.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        client.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", resets, 0))
        client.connect(server)
        served, address = listener.accept()
        client.close()
        assert lookup(address, server) is None
        served.close()
        assert lookup(address, server) is None
        with socket.create_server(address):
            assert lookup(address, server) is None


def test_a_connection_that_is_not_yet_accepted_is_its_listeners():
    with listener_on("127.0.0.1") as listener:
        server = listener.getsockname()
        with socket.create_connection(server) as client:
            assert accounts.of_server(server, client.getsockname()) == os.geteuid()


@either_way
def test_another_account_is_named(lookup):
    with other_accounts_listener() as (port, _):
        assert lookup(("127.0.0.1", port), ("127.0.0.1", 0)) == OTHER_UID

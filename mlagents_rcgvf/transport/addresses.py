"""The IP addresses on which the trainer listens for Unity."""

import os
import socket
import sys
from ipaddress import IPv4Address, IPv6Address, ip_address

from mlagents_rcgvf.errors import UserError

Address = IPv4Address | IPv6Address

ADDRESS_VARIABLE = "RCGVF_LISTEN_ADDRESS"
# Unity connects to `localhost`, which may resolve to either address.
LOOPBACK_ADDRESSES = (ip_address("127.0.0.1"), ip_address("::1"))
WILDCARD_ADDRESSES = (ip_address("0.0.0.0"), ip_address("::"))


def get_listen_addresses() -> list[Address]:
    """Return this machine's loopback addresses, and the address in RCGVF_LISTEN_ADDRESS."""
    loopback = [address for address in LOOPBACK_ADDRESSES if _can_bind(address)]
    if not (value := os.environ.get(ADDRESS_VARIABLE)):
        return loopback
    try:
        configured = ip_address(value.strip())
    except ValueError:
        configured = None
    if configured is None or configured.is_multicast or not _can_bind(configured):
        raise UserError(
            f"{ADDRESS_VARIABLE} must be an IP address of this machine, without a port, or "
            f"0.0.0.0 for all interfaces. It is '{value}'."
        )
    if configured.is_unspecified:  # gRPC binds either wildcard to all IPv4 and IPv6 addresses.
        return [configured]
    return list(dict.fromkeys([*loopback, configured]))


def is_port_free(port: int) -> bool:
    """Return whether `port` is unused on every address that the trainer would listen on.

    Windows and macOS let a loopback socket and a wildcard socket share a port, so both are probed.
    """
    addresses = {*get_listen_addresses(), *LOOPBACK_ADDRESSES, *WILDCARD_ADDRESSES}
    return all(_can_bind(address, port) for address in addresses if _can_bind(address))


def _can_bind(address: Address, port: int = 0) -> bool:
    try:
        with socket.socket(socket.AF_INET if address.version == 4 else socket.AF_INET6) as probe:
            # The option ignores connections in TIME_WAIT. On Windows it would ignore listeners too.
            probe.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, sys.platform != "win32")
            probe.bind((str(address), port))
    except (OSError, OverflowError):
        return False
    return True

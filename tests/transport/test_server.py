"""The addresses, the port check and the message size limit of the gRPC server."""

import socket
import subprocess
import sys
from contextlib import closing
from ipaddress import ip_address

import grpc
import psutil
import pytest
from training import (
    Run,
    create_behavior_config,
    create_player_arguments,
    find_free_port,
    wait_until,
)

from mlagents_rcgvf.cli import ports
from mlagents_rcgvf.errors import UserError
from mlagents_rcgvf.transport import addresses, memory, server

MB = 2**20
HAS_IPV6 = ip_address("::1") in addresses.get_listen_addresses()
LOOPBACK = ["127.0.0.1", "::1"] if HAS_IPV6 else ["127.0.0.1"]
CLIENT = """
import grpc, sys
call = grpc.insecure_channel(sys.argv[1]).unary_unary(sys.argv[2])
call(bytes(int(sys.argv[3])), timeout=60)
"""


def list_listening_addresses():
    """Open a server, and return the addresses of this process's listening sockets on its port."""
    port = find_free_port()
    with closing(server.Server(server.EventQueue(), port)):
        sockets = [c for c in psutil.Process().net_connections() if c.status == psutil.CONN_LISTEN]
    return sorted(c.laddr.ip.removeprefix("::ffff:") for c in sockets if c.laddr.port == port)


def create_listener(host, port):
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    return socket.create_server((host, port), family=family)


def poll_until(events, condition):
    wait_until(lambda: events.process_event(0.02) or condition(), interval=0)


def test_server_listens_only_on_loopback():
    assert list_listening_addresses() == LOOPBACK


def test_server_works_without_ipv6(monkeypatch):
    class IPv4Socket(socket.socket):
        def __init__(self, family=socket.AF_INET, *args):
            if family == socket.AF_INET6:
                raise OSError("Address family not supported by protocol")
            super().__init__(family, *args)

    monkeypatch.setattr(socket, "socket", IPv4Socket)
    assert list_listening_addresses() == ["127.0.0.1"]


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux has 127.0.0.2 by default")
def test_configured_address_is_added_to_loopback(monkeypatch):
    monkeypatch.setenv("RCGVF_LISTEN_ADDRESS", "127.0.0.2")
    assert list_listening_addresses() == sorted([*LOOPBACK, "127.0.0.2"])


def test_wildcard_address_replaces_loopback(monkeypatch):
    monkeypatch.setenv("RCGVF_LISTEN_ADDRESS", "0.0.0.0")
    assert addresses.get_listen_addresses() == [ip_address("0.0.0.0")]


@pytest.mark.parametrize("value", ["everywhere", "127.0.0.1:5004", "224.0.0.1", "203.0.113.9"])
def test_invalid_address_is_rejected(monkeypatch, value):
    monkeypatch.setenv("RCGVF_LISTEN_ADDRESS", value)
    with pytest.raises(UserError, match=f"RCGVF_LISTEN_ADDRESS must be .* It is '{value}'"):
        addresses.get_listen_addresses()


def set_invalid_address():
    pytest.MonkeyPatch().setenv("RCGVF_LISTEN_ADDRESS", "everywhere")


def test_invalid_address_is_rejected_before_the_run_directory_is_created(tmp_path):
    run = Run(
        tmp_path,
        create_behavior_config(),
        *create_player_arguments(tmp_path),
        prepare=set_invalid_address,
    )
    assert not run.assert_refused("RCGVF_LISTEN_ADDRESS").directory.exists()


@pytest.mark.parametrize("host", LOOPBACK)
@pytest.mark.parametrize("is_taken_after_check", [False, True])
def test_port_in_use_is_reported(monkeypatch, host, is_taken_after_check):
    if is_taken_after_check:
        monkeypatch.setattr(server, "is_port_free", lambda port: True)
    port = find_free_port()
    with create_listener(host, port), pytest.raises(UserError, match=f"Port {port} is in use"):
        server.Server(server.EventQueue(), port)
    assert addresses.is_port_free(port)


@pytest.mark.parametrize("host", LOOPBACK)
def test_port_allocation_skips_a_loopback_listener(host):
    with ports.free_ports(2) as first_port:
        listener = create_listener(host, first_port + 1)
    with listener, ports.free_ports(2) as other_port:
        assert other_port != first_port


@pytest.mark.parametrize("host", LOOPBACK)
def test_client_is_served_on_each_address(host):
    events, port = server.EventQueue(), find_free_port()
    target = f"[{host}]:{port}" if ":" in host else f"{host}:{port}"
    with closing(server.Server(events, port)) as listener, grpc.insecure_channel(target) as channel:
        reply = channel.unary_unary(server.METHOD.decode()).future(b"request")
        poll_until(events, listener.get_message)
        listener.send_reply(listener.get_message().upper())
        poll_until(events, reply.done)
        assert reply.result() == b"REQUEST"


@pytest.fixture
def start_transfer():
    """Return a function that opens a server, and starts a client that sends it one message."""
    events, port, clients = server.EventQueue(), find_free_port(), []

    def start(size):
        listener = server.Server(events, port)
        arguments = [f"127.0.0.1:{port}", server.METHOD.decode(), str(size)]
        client = subprocess.Popen([sys.executable, "-c", CLIENT, *arguments])
        clients.append((client, listener))
        return events, listener, client

    yield start
    for client, listener in clients:
        client.kill()
        client.wait()
        listener.close()


def test_oversized_message_is_rejected_before_it_is_fully_buffered(monkeypatch, start_transfer):
    monkeypatch.setattr(server, "MAX_MESSAGE_BYTES", 8 * MB)
    monkeypatch.setattr(server, "BUFFER_MARGIN_BYTES", 8 * MB)
    events, listener, _ = start_transfer(400 * MB)
    resident_bytes = [psutil.Process().memory_info().rss]

    def measure_and_get_message():
        resident_bytes.append(psutil.Process().memory_info().rss)
        return listener.get_message()

    with pytest.raises(UserError, match="more than the limit of 8 MB in one step"):
        poll_until(events, measure_and_get_message)
    assert max(resident_bytes) - resident_bytes[0] < 250 * MB


@pytest.mark.parametrize("has_started", [False, True])
def test_client_that_dies_during_a_message_is_not_a_size_error(start_transfer, has_started):
    events, listener, client = start_transfer(200 * MB)
    poll_until(events, lambda: events.transfers)
    if has_started:
        events.process_event(0.01)
    client.kill()
    client.wait()
    poll_until(events, lambda: not events.transfers)
    assert listener.get_message() is None


def test_allocations_of_other_threads_are_not_counted():
    before = memory.ResourceUsage(100, process_seconds=1.0, thread_seconds=0.5)
    assert memory.estimate_thread_allocation(before, memory.ResourceUsage(150, 2.0, 1.5)) == 50
    assert memory.estimate_thread_allocation(before, memory.ResourceUsage(150, 2.0, 1.0)) == 0

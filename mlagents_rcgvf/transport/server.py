"""gRPC servers that run on the thread that polls for their messages.

`grpc.server` passes each call through two threads of its own, and each of them waits for the GIL.
This module uses the `cygrpc` layer below it, as grpc/_server.py does.
"""

import time
from dataclasses import dataclass
from typing import Any

from grpc._cython import cygrpc

from mlagents_rcgvf.errors import UserError
from mlagents_rcgvf.transport.addresses import get_listen_addresses, is_port_free
from mlagents_rcgvf.transport.memory import estimate_thread_allocation, get_resource_usage

METHOD = b"/communicator_objects.UnityToExternalProto/Exchange"
MAX_MESSAGE_BYTES = 256 * 2**20
BUFFER_MARGIN_BYTES = 64 * 2**20  # For gRPC's overhead, and the error of our estimate.
MEMORY_SAMPLE_SECONDS = 0.02
SHUTDOWN_TIMEOUT_SECONDS = 2


@dataclass
class Transfer:
    """A message that is being received."""

    call: Any
    start_time: float
    buffered_bytes: int = 0

    @property
    def exceeds_limit(self) -> bool:
        return self.buffered_bytes > MAX_MESSAGE_BYTES + BUFFER_MARGIN_BYTES


class EventQueue:
    """The events of any number of servers, which make progress only during `process_event`."""

    def __init__(self) -> None:
        self.completion_queue = cygrpc.CompletionQueue()
        self.transfers: dict[Server, Transfer] = {}

    def process_event(self, timeout: float) -> None:
        """Wait up to `timeout` seconds for one event, and run its callback."""
        if self.transfers:
            event = self._poll_within_memory_limit(min(timeout, MEMORY_SAMPLE_SECONDS))
        else:
            event = self._poll(timeout)
        if event.completion_type == cygrpc.CompletionType.operation_complete:
            event.tag(event)

    def _poll(self, timeout: float) -> Any:
        return self.completion_queue.poll(time.time() + timeout)

    def _poll_within_memory_limit(self, timeout: float) -> Any:
        """gRPC checks a message's size only after it has buffered all of it, which may be 4 GB."""
        threshold = time.monotonic() - MEMORY_SAMPLE_SECONDS
        if all(transfer.start_time > threshold for transfer in self.transfers.values()):
            return self._poll(timeout)  # An ordinary message arrives before any measurement.
        before = get_resource_usage()
        event = self._poll(timeout)
        allocated_bytes = estimate_thread_allocation(before, get_resource_usage())
        for transfer in self.transfers.values():
            transfer.buffered_bytes += allocated_bytes // len(self.transfers)
            if transfer.exceeds_limit:
                transfer.call.cancel()
        return event


class Server:
    """Serves one call at a time, since a player waits for each reply."""

    def __init__(self, events: EventQueue, port: int):
        self._events, self._is_open = events, True
        self._call: Any = None  # The call that waits for a reply.
        self._message: bytes | None = None
        self._is_message_too_large = False
        addresses = get_listen_addresses()
        options = (
            (b"grpc.so_reuseport", 0),  # Or two runs on one port would get each other's messages.
            (b"grpc.max_receive_message_length", MAX_MESSAGE_BYTES),
        )
        port_error = UserError(
            f"Port {port} is in use. Stop the run that has it, or pass another --base-port."
        )
        if not is_port_free(port):
            raise port_error
        self._server = cygrpc.Server(options, False)
        self._server.register_completion_queue(events.completion_queue)
        hosts = [f"[{address}]" if address.version == 6 else address for address in addresses]
        is_bound = all(self._server.add_http2_port(f"{host}:{port}".encode()) for host in hosts)
        self._server.start()
        if not is_bound:  # Another process took the port after the check.
            self.close()
            raise port_error
        self._request_call()

    @property
    def can_reply(self) -> bool:
        return self._call is not None

    def get_message(self) -> bytes | None:
        """Return the message that waits for a reply, if there is one."""
        if self._is_message_too_large:
            raise UserError(
                f"Unity sent more than the limit of {MAX_MESSAGE_BYTES / 2**20:,.0f} MB in one "
                "step. Compress its cameras, or have fewer agents in the scene and raise "
                "--num-envs."
            )
        return self._message

    def send_reply(self, message: bytes) -> None:
        call, self._call, self._message = self._call, None, None
        self._finish_call(call, cygrpc.StatusCode.ok, cygrpc.SendMessageOperation(message, 0))

    def close(self) -> None:
        self._call, self._is_open = None, False
        shutdown_events: list[Any] = []
        self._server.shutdown(self._events.completion_queue, shutdown_events.append)
        self._server.cancel_all_calls()
        deadline = time.monotonic() + SHUTDOWN_TIMEOUT_SECONDS
        while not shutdown_events and time.monotonic() < deadline:
            self._events.process_event(0.1)
        if shutdown_events:
            self._server.destroy()

    def _request_call(self) -> None:
        if self._is_open:
            queue = self._events.completion_queue
            self._server.request_call(queue, queue, self._on_call)

    def _on_call(self, event: Any) -> None:
        if not (event.success and self._is_open):
            return
        call = event.call
        if event.call_details.method == METHOD:
            self._events.transfers[self] = Transfer(call, time.monotonic())
            call.start_server_batch((cygrpc.ReceiveMessageOperation(0),), self._on_message)
        else:
            self._finish_call(call, cygrpc.StatusCode.unimplemented)

    def _on_message(self, event: Any) -> None:
        transfer = self._events.transfers.pop(self)
        if transfer.exceeds_limit or not event.success:  # The latter is gRPC's own size check.
            self._is_message_too_large = True
        elif (message := event.batch_operations[0].message()) is None:  # The client disconnected.
            self._request_call()
        elif self._is_open:
            self._call, self._message = transfer.call, message

    def _finish_call(self, call: Any, status: int, *message_operations: Any) -> None:
        operations = (
            cygrpc.SendInitialMetadataOperation(None, 0),
            *message_operations,
            cygrpc.SendStatusFromServerOperation(None, status, b"", 0),
            cygrpc.ReceiveCloseOnServerOperation(0),
        )
        call.start_server_batch(operations, lambda _: None)
        self._request_call()

"""Free ports for Unity builds, which take one for each environment, counting up from a base."""

import socket
from collections.abc import Iterator
from contextlib import contextmanager

from mlagents_rcgvf.errors import UserError
from mlagents_rcgvf.transport.addresses import is_port_free

BLOCK_SIZE = 128
BLOCK_STARTS = range(10_000, 32_000, BLOCK_SIZE)  # Below the ephemeral port range.


@contextmanager
def free_ports(count: int) -> Iterator[int]:
    """Yield the first of `count` ports. The port before it stays bound as the block's lock."""
    if count >= BLOCK_SIZE:
        raise UserError(f"num_envs must be below {BLOCK_SIZE} here, not {count}.")
    for lock_port in BLOCK_STARTS:
        with socket.socket() as lock:
            try:
                lock.bind(("127.0.0.1", lock_port))
            except OSError:
                continue
            if all(map(is_port_free, range(lock_port + 1, lock_port + 1 + count))):
                yield lock_port + 1
                return
    raise UserError(
        f"No {count} consecutive ports are free from {BLOCK_STARTS.start} to {BLOCK_STARTS.stop}."
    )

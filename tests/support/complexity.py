"""Measures the work that a call does, without a clock."""

import sys
import tracemalloc


def count_executed_lines(function):
    line_count = 0

    def trace(frame, event, argument):
        nonlocal line_count
        line_count += event == "line"
        return trace

    previous = sys.gettrace()
    sys.settrace(trace)
    try:
        function()
    finally:
        sys.settrace(previous)
    return line_count


def measure_peak_bytes(function):
    """A vectorized pass over an array is one line, but it allocates in proportion to the array."""
    tracemalloc.start()
    try:
        function()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()

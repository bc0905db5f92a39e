"""Waiting on a condition. Each function returns the first true value, or fails the test."""

import asyncio
import inspect
import time


def wait_until(condition, *, timeout=30, interval=0.03):
    deadline = time.monotonic() + timeout
    while not (value := condition()):
        assert time.monotonic() < deadline, _never(condition, timeout, value)
        time.sleep(interval)
    return value


async def eventually(condition, *, timeout=30, interval=0.03):
    """The condition may be a plain function or return an awaitable."""
    deadline = time.monotonic() + timeout
    while True:
        value = condition()
        if inspect.isawaitable(value):
            value = await value
        if value:
            return value
        assert time.monotonic() < deadline, _never(condition, timeout, value)
        await asyncio.sleep(interval)


def _never(condition, timeout, value):
    return f"{getattr(condition, '__qualname__', condition)} still gave {value!r} after {timeout} s"

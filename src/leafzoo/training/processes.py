"""Runs with several processes: what they tell each other, and how they end."""

import atexit
import gc
from collections.abc import Callable
from typing import Any

from accelerate import Accelerator
from accelerate.utils import broadcast_object_list, gather_object
from torch import distributed

from leafzoo.errors import LeafzooError


def on_main[Result](accelerator: Accelerator, work: Callable[[], Result]) -> Result:
    """Do ``work`` in the main process. Every process gets its result, or raises its error."""
    if accelerator.num_processes == 1:
        return work()
    outcome: list[Any] = [None, None]
    if accelerator.is_main_process:
        try:
            outcome[0] = work()
        except (LeafzooError, OSError) as error:
            outcome[1] = error
    result, failure = broadcast_object_list(outcome)
    if failure is not None:
        raise failure
    return result


def from_all[Result](value: Result) -> list[Result]:
    """Each process's ``value``, in the order of their ranks."""
    return gather_object([value])


def has_process_group() -> bool:
    return distributed.is_available() and distributed.is_initialized()


def close_group_at_exit() -> None:
    """Not sooner, because the program may train again."""
    atexit.register(_close_gloo_group)


def _close_gloo_group() -> None:
    """Join Gloo's threads. One that still frees a tensor while Python shuts down aborts the process."""
    if has_process_group() and distributed.get_backend() == "gloo":
        gc.collect()  # The threads end with the group's last reference, which a dead DDP model may hold.
        distributed.destroy_process_group()

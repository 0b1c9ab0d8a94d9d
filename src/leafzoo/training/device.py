"""The device, precision and memory allocator of one run."""

import ctypes
import platform
import re
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from datetime import timedelta
from pathlib import Path
from typing import Any

import psutil
import torch
from accelerate import Accelerator
from accelerate.state import AcceleratorState, GradientState, PartialState
from accelerate.tracking import LOGGER_TYPE_TO_CLASS, get_available_trackers
from accelerate.utils import InitProcessGroupKwargs

from leafzoo._utils.text import counted
from leafzoo.errors import InputError, TrainingError, is_out_of_memory, unknown_name
from leafzoo.models.devices import resolve_device
from leafzoo.training.processes import close_group_at_exit, has_process_group

_DTYPES = {"bf16": torch.bfloat16, "fp16": torch.float16}
_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD, _M_MMAP_MAX = -1, -3, -4
# Held by the outermost run, because a run may start others.
_ALLOCATOR = threading.Lock()


@contextmanager
def accelerator_for(
    device: str, precision: str, batch_size: int, log_with: Any = None, logs: Path | None = None
) -> Iterator[Accelerator]:
    """An Accelerator that lasts for one run, with any trackers, which write to ``logs``.

    Accelerate keeps its device and precision in process-wide singletons, so those are set aside meanwhile.
    """
    device, trackers = resolve_device(device), _trackers(log_with, logs)
    states = [kind._shared_state for kind in (PartialState, AcceleratorState, GradientState)]
    before, had_group = [dict(state) for state in states], has_process_group()
    try:
        for state in states:
            state.clear()
        # The other processes wait while one decodes a large dataset.
        patience = InitProcessGroupKwargs(backend=None, timeout=timedelta(hours=6))
        accelerator = Accelerator(
            cpu=device == "cpu",
            mixed_precision=_precision(precision, device),
            log_with=trackers or None,
            project_dir=logs,
            kwargs_handlers=[patience],
        )
        if has_process_group() and not had_group:
            close_group_at_exit()
        if device == "cuda":
            torch.cuda.reset_peak_memory_stats(accelerator.device)
        with _keeping_freed_memory(), ExitStack() as cleanup:
            cleanup.callback(lambda: [tracker.finish() for tracker in accelerator.trackers])
            yield accelerator
    except (RuntimeError, MemoryError) as error:
        if not is_out_of_memory(error):
            raise
        raise TrainingError(
            f"the {device.upper()} ran out of memory at batch size {batch_size}. Lower batch_size "
            "(raise accumulation to make up for it) or image_size, or set gradient_checkpointing."
        ) from error
    finally:
        for state, content in zip(states, before, strict=True):
            state.clear()
            state.update(content)


def is_cpu_with_bfloat16(device: torch.device) -> bool:
    return device.type == "cpu" and torch.cpu._is_avx512_bf16_supported()


def frozen_dtype(precision: str, device: torch.device) -> torch.dtype:
    """The precision of a probe's backbone. "auto" is bf16 also on a CPU that has it natively."""
    if precision == "auto" and is_cpu_with_bfloat16(device):
        return torch.bfloat16
    return _DTYPES.get(_precision(precision, device.type), torch.float32)


def compute_dtype(accelerator: Accelerator) -> torch.dtype:
    return _DTYPES.get(accelerator.mixed_precision, torch.float32)


def memory_in_use(device: torch.device) -> int:
    """Megabytes. On a CPU the process keeps what a step frees, so its size after an epoch is its peak."""
    used = (
        torch.cuda.max_memory_allocated(device)
        if device.type == "cuda"
        else psutil.Process().memory_info().rss
    )
    return round(used / 1e6)


def describe(accelerator: Accelerator) -> str:
    name = describe_device(accelerator.device)
    return name if accelerator.num_processes == 1 else f"{accelerator.num_processes} x {name}"


def describe_device(device: torch.device) -> str:
    instructions = f"{platform.machine()}, {torch.backends.cpu.get_cpu_capability()}"
    cpu = f"{counted(torch.get_num_threads(), 'CPU thread')} ({instructions})"
    return {"cpu": cpu, "mps": "an Apple GPU"}.get(device.type) or torch.cuda.get_device_name(device)


def _trackers(log_with: Any, logs: Path | None) -> list[Any]:
    """Accelerate would skip a tracker whose package is missing, without a word."""
    trackers = list(log_with) if isinstance(log_with, list | tuple) else [log_with] if log_with else []
    for name in (tracker for tracker in trackers if isinstance(tracker, str)):
        if name not in LOGGER_TYPE_TO_CLASS:
            raise unknown_name("tracker", name, LOGGER_TYPE_TO_CLASS)
        if name not in map(str, get_available_trackers()):
            raise InputError(f'log_with="{name}" needs that package: `pip install {name}`.')
        if LOGGER_TYPE_TO_CLASS[name].requires_logging_directory and logs is None:
            raise InputError(f'log_with="{name}" writes into the run\'s folder, so it needs output=.')
    return trackers


def _precision(asked: str, device: str) -> str:
    if asked == "auto":
        if device != "cuda" or torch.cuda.get_device_capability()[0] < 7:
            return "no"
        if torch.cuda.get_device_capability()[0] >= 8:
            return "bf16"
        # These report the generation of tensor cores but have none, and give NaN in fp16.
        return (
            "no"
            if re.search(r"GTX 16|MX[45]50|\bT[456]\d0\b|\bT[12][02]00\b", torch.cuda.get_device_name())
            else "fp16"
        )
    if asked == "fp16" and device == "cpu":
        raise InputError('precision "fp16" needs a GPU. A CPU trains in "fp32" or "bf16".')
    return "no" if asked == "fp32" else asked


@contextmanager
def _keeping_freed_memory() -> Iterator[None]:
    """glibc hands large blocks back to the kernel, so each step would fault its activations in again."""
    if platform.libc_ver()[0] != "glibc" or not _ALLOCATOR.acquire(blocking=False):
        yield
        return
    libc = ctypes.CDLL(None)
    libc.mallopt(_M_MMAP_MAX, 0)
    libc.mallopt(_M_TRIM_THRESHOLD, 2**30)
    try:
        yield
    finally:
        # These are the values at which glibc's own tuning ends in a program with large arrays.
        libc.mallopt(_M_MMAP_MAX, 65536)
        libc.mallopt(_M_MMAP_THRESHOLD, 2**25)
        libc.mallopt(_M_TRIM_THRESHOLD, 2**26)
        libc.malloc_trim(0)
        _ALLOCATOR.release()

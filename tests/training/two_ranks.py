"""Run `leafzoo train` as one rank, and record what that rank trained on, wrote and ended with."""

import atexit
import hashlib
import json
import os
import signal
import sys
import time
from contextlib import suppress
from pathlib import Path

import tiny  # noqa: F401

from leafzoo.cli import main
from leafzoo.training.data.loader import ImageLoader
from leafzoo.training.run_dir import RunDir
from leafzoo.training.trainer import Trainer

record, trainers = {"batches": [], "writes": 0}, []
training_batch, write, run = ImageLoader._training_batch, RunDir._write, Trainer.run


def recorded_batch(self, inputs, indices, taught):
    record["batches"].append(indices.tolist())
    if len(record["batches"]) == int(os.environ.get("KILL_AT_BATCH", 0)):
        os.kill(os.getpid(), signal.SIGKILL)
    return training_batch(self, inputs, indices, taught)


def recorded_write(*arguments):
    record["writes"] += 1
    write(*arguments)


def recorded_run(self, *arguments, **options):
    weights = run(self, *arguments, **options).state_dict().values()
    record["weights"] = hashlib.sha256(b"".join(tensor.numpy().tobytes() for tensor in weights)).hexdigest()
    record["history"] = self.history
    record["threads_after_run"] = gloo_threads()
    trainers.append(self)  # As a script keeps its trainer.


def gloo_threads():
    count = 0
    for task in Path("/proc/self/task").glob("*"):
        with suppress(OSError):  # The thread has just ended.
            count += "gloo" in (task / "comm").read_text()
    return count


@atexit.register
def save_record():
    """Registered first, so it runs after the library's own handlers."""
    deadline = time.monotonic() + 5  # A joined thread stays listed until the kernel has reaped it.
    while gloo_threads() and time.monotonic() < deadline:
        time.sleep(0.01)
    record["threads_at_exit"] = gloo_threads()
    Path(f"{sys.argv[-1]}-rank{os.environ['RANK']}.json").write_text(json.dumps(record))


ImageLoader._training_batch, RunDir._write, Trainer.run = recorded_batch, recorded_write, recorded_run
main()

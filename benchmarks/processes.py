"""Time a process from outside, and watch its memory."""

import json
import os
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import NamedTuple

import psutil

SIDES = Path(__file__).with_name("sides")


def measure(*arguments, cache=None, checkout=None):
    """Run Python. Gives its seconds, its own peak memory, and what it printed if that is JSON.

    `memory_mb` is the largest resident size of the main process, and `unmapped_mb` leaves mapped files out.
    Without `cache`, leafzoo starts with an empty one. With `checkout`, it is imported from there.
    """
    with (
        tempfile.TemporaryDirectory() as empty,
        tempfile.TemporaryFile("w+") as out,
        tempfile.TemporaryFile("w+") as err,
    ):
        environment = {**os.environ, "LEAFZOO_CACHE": str(cache or empty), "HF_HUB_OFFLINE": "1"}
        if checkout:
            folders = [str(checkout.absolute() / "src"), os.environ.get("PYTHONPATH")]
            environment["PYTHONPATH"] = os.pathsep.join(filter(None, folders))
        peak = unmapped = 0
        started = time.perf_counter()
        process = psutil.Popen(
            [sys.executable, *map(str, arguments)], stdout=out, stderr=err, env=environment
        )
        while process.poll() is None:
            with suppress(psutil.Error):
                memory = process.memory_info()
                peak, unmapped = (
                    max(peak, memory.rss),
                    max(unmapped, memory.rss - getattr(memory, "shared", 0)),
                )
            time.sleep(0.01 if time.perf_counter() - started < 3 else 0.1)
        seconds = time.perf_counter() - started
        out.seek(0), err.seek(0)
        if process.returncode:
            raise subprocess.SubprocessError(f"{arguments} failed:\n{err.read()}")
        last_line = ["", *out.read().splitlines()][-1]
    printed = json.loads(last_line) if last_line.startswith("{") else {}
    return {"time": seconds, "memory_mb": peak / 1e6, "unmapped_mb": unmapped / 1e6, **printed}


def leafzoo_command(*arguments, **options):
    return measure("-m", "leafzoo", *arguments, **options)


def interleave(sides, repeats):
    """Call each side once a round with the round's number, in an order that reverses each round."""
    runs = {name: [] for name in sides}
    for number in range(repeats):
        for name in list(sides)[:: -1 if number % 2 else 1]:
            runs[name].append(sides[name](number))
    return runs


class Race(NamedTuple):
    """Who runs beside leafzoo, and for how long. `against` is another checkout of it."""

    repeats: int
    peers: tuple[str, ...]
    against: Path | None
    epochs: int | None

    def run(self, title, unit, ours, peers):
        """A comparison for each peer. `ours` takes a checkout, or None for this one, before the round."""
        if self.against:
            peers = {**peers, f"leafzoo in {self.against.name}": partial(ours, self.against)}
        runs = interleave({"leafzoo": partial(ours, None), **peers}, self.repeats)
        return [(title, peer, unit, runs["leafzoo"], runs[peer]) for peer in peers]

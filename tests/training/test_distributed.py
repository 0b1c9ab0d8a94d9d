import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="uses SIGKILL")
SCRIPT = Path(__file__).with_name("two_ranks.py")
BATCHES_AN_EPOCH = 3


def launch(data, output, **environment):
    launcher = ["-m", "torch.distributed.run", "--nproc-per-node=2", "--rdzv-backend=c10d"]
    launcher += ["--rdzv-endpoint=127.0.0.1:0", "--local-addr=127.0.0.1"]
    arguments = [
        "train",
        data,
        "--model",
        "tiny_net",
        "--epochs",
        "3",
        "--batch-size",
        "8",
        "--device",
        "cpu",
    ]
    environment = {
        **os.environ,
        "PYTHONPATH": os.pathsep.join(sys.path),
        "OMP_NUM_THREADS": "1",
        **environment,
    }
    if sys.platform == "linux":
        environment["GLOO_SOCKET_IFNAME"] = "lo"
    command = [sys.executable, *launcher, SCRIPT, *arguments, "--output", output]
    return subprocess.run(command, env=environment, capture_output=True, text=True, timeout=300)


def records(output):
    return [json.loads(Path(f"{output}-rank{rank}.json").read_text()) for rank in (0, 1)]


@pytest.fixture(scope="module")
def unbroken(drawings, tmp_path_factory):
    output = tmp_path_factory.mktemp("ranks") / "run"
    done = launch(drawings, output)
    assert done.returncode == 0, done.stderr
    return done, *records(output)


def test_the_ranks_end_with_equal_weights(unbroken):
    assert unbroken[1]["weights"] == unbroken[2]["weights"]


def test_the_ranks_share_out_each_epoch(unbroken, split):
    first_epoch = [
        index for rank in unbroken[1:] for batch in rank["batches"][:BATCHES_AN_EPOCH] for index in batch
    ]
    assert sorted(first_epoch) == list(range(len(split.train)))


def test_each_validation_photo_counts_once(unbroken, split):
    assert len(split.val) % 2 == 1
    assert {row["val_photos"] for rank in unbroken[1:] for row in rank["history"]} == {len(split.val)}


def test_one_rank_writes_and_prints(unbroken):
    done, main, other = unbroken
    assert (main["writes"] > 0, other["writes"]) == (True, 0)
    assert done.stdout.count("macro average") == done.stderr.count("Epoch 1/") == 1


@pytest.mark.skipif(sys.platform != "linux", reason="reads the threads' names from /proc")
def test_no_gloo_thread_outlives_python(unbroken):
    """One that does may ask for the GIL too late, which aborts a run that had succeeded."""
    for rank in unbroken[1:]:
        assert rank["threads_after_run"] > 0  # The script may train again.
        assert rank["threads_at_exit"] == 0


def test_a_killed_run_resumes(unbroken, drawings, tmp_path):
    assert launch(drawings, tmp_path / "run", KILL_AT_BATCH=str(BATCHES_AN_EPOCH + 2)).returncode != 0
    resumed = launch(drawings, tmp_path / "run")
    assert "Resuming after epoch 1" in resumed.stderr
    assert [rank["weights"] for rank in records(tmp_path / "run")] == [unbroken[1]["weights"]] * 2

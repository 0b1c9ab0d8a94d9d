"""A run's output folder: whose it is, who is using it, and where the run stands."""

import csv
import io
import json
import zipfile
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import wraps
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Any, Literal, Self, cast

import torch
from accelerate import Accelerator
from filelock import FileLock, Timeout
from safetensors.torch import save

from leafzoo._utils.files import OUTPUT_MARKER, atomic_file, find_photos, remove_partial_files, write_text
from leafzoo._utils.formats import FORMATS, upgrade
from leafzoo._utils.text import csv_table
from leafzoo.checkpoints.folder import CONFIG, FILES, open_checkpoint, require_savable
from leafzoo.classifier.classifier import Classifier
from leafzoo.datasets import PhotoTable, Split
from leafzoo.errors import InputError, TrainingError, first_line
from leafzoo.evaluation import Evaluation
from leafzoo.loading import load_pretrained
from leafzoo.training.processes import on_main
from leafzoo.training.recipe import Recipe
from leafzoo.training.settings import AUTO

if TYPE_CHECKING:
    from leafzoo.training.loop import Loop

FORMAT = FORMATS["run"].current
RUN, HISTORY, SPLIT, SCORES, RESUME = "run.json", "history.csv", "split.json", "scores.json", "resume.pt"
REPORT, ADAPTERS = "report.html", "adapters.safetensors"

History = Sequence[Mapping[str, float]]
Dtype = Literal["float32", "float16"]


def _in_main_process[Method: Callable[..., Any]](method: Method) -> Method:
    """Every process gets the result. A run without a folder gets None."""

    @wraps(method)
    def shared(self: "RunDir", *arguments: Any, **keywords: Any) -> Any:
        if self.exists:
            return on_main(self.accelerator, lambda: method(self, *arguments, **keywords))

    return cast(Method, shared)


class RunDir:
    """Only the main process touches it. It is locked between ``with`` and its end."""

    def __init__(self, path: Path | None, accelerator: Accelerator) -> None:
        self.exists, self.path, self.accelerator = path is not None, path or Path(), accelerator
        self._lock = FileLock(self.path / ".leafzoo-run.lock")
        self._record: dict[str, Any] = {}

    @_in_main_process
    def _acquire(self) -> None:
        """Refuse a folder that is in use, or that holds things which a run would hide or replace."""
        if not (self.path / RUN).exists():
            require_savable(self.path)
            self._require_unused()
        self.path.mkdir(parents=True, exist_ok=True)
        try:
            self._lock.acquire(blocking=False)
        except Timeout:
            raise TrainingError(
                f'another process is training in "{self.path}". Wait, or choose another folder.'
            ) from None

    def __enter__(self) -> Self:
        self._acquire()
        return self

    def __exit__(self, *_: object) -> None:
        self._lock.release()

    def _require_unused(self) -> None:
        for name in (CONFIG, HISTORY, SPLIT, SCORES, RESUME, REPORT, ADAPTERS):
            if (self.path / name).exists():
                raise InputError(
                    f'"{self.path}" holds a {name} that belongs to no run. Choose another output folder.'
                )
        if self.path.is_dir() and next(find_photos(self.path), None):
            raise InputError(f'"{self.path}" holds photos. Give the run a folder of its own.')

    @_in_main_process
    def has_progress(self) -> bool:
        return self._has_progress()

    def _has_progress(self) -> bool:
        return any((self.path / name).exists() for name in (RESUME, CONFIG))

    @_in_main_process
    def claim(self, identity: dict[str, Any], grown: PhotoTable | None = None) -> bool:
        """Make this the folder of the run with ``identity``. Returns whether that run has finished.

        ``grown`` are the photos of a run that may replace the folder's, if it only has more of them.
        """
        self._record = self._read_record() or {"format": FORMAT, "identity": identity, "finished": False}
        differences = list(_differences(self._record["identity"], identity))
        if differences and grown is not None and self._only_lacks_some_of(grown, identity):
            self._record["finished"] = False
        elif differences and self._has_progress():
            stored = self._record["identity"]["recipe"]["model"]
            if identity["recipe"]["model"] == AUTO != stored:
                raise TrainingError(
                    f'"{self.path}" holds a run of {stored}. To resume it, add --model {stored}. '
                    "For today's default, choose another output folder."
                )
            raise TrainingError(
                f'"{self.path}" holds another run: {"; ".join(differences[:4])}. '
                "Choose another output folder, or delete this one."
            )
        self._record["identity"] = identity
        if not self._record["finished"]:
            require_savable(self.path)
        self._write_record()
        (self.path / OUTPUT_MARKER).touch()
        remove_partial_files(self.path)
        if self._record["finished"] and (self.path / CONFIG).exists():
            (self.path / RESUME).unlink(missing_ok=True)
            return True
        return False

    def _only_lacks_some_of(self, photos: PhotoTable, identity: dict[str, Any]) -> bool:
        settings = {key: self._record["identity"].get(key) for key in ("recipe", "folds", "starting weights")}
        if not (self.path / CONFIG).exists() or any(_differences(settings, identity)):
            return False
        checkpoint = open_checkpoint(self.path, str(self.path))
        seen, made = checkpoint.seen(), checkpoint.config.provenance
        if seen is None or made is None:
            return False
        known = sum(made.data.train_counts.values()) + sum(made.data.val_counts.values())
        return known <= seen.overlap(photos).identical.sum() < len(photos)

    @_in_main_process
    def write_split(self, split: Split | None) -> None:
        if split is not None:
            self._write(SPLIT, split.to_json())

    @_in_main_process
    def write_adapters(self, adapters: dict[str, torch.Tensor]) -> None:
        if adapters:
            with atomic_file(self.path / ADAPTERS) as unfinished:
                unfinished.write_bytes(save(adapters))

    @_in_main_process
    def save_model(self, model: Classifier, dtype: Dtype) -> None:
        model.save(self.path, dtype=dtype)

    @_in_main_process
    def finish(
        self, model: Classifier, dtype: Dtype, history: History, result: Evaluation | None, *, report: bool
    ) -> None:
        self._write_history(history)
        if result is not None:
            self._write(SCORES, json.dumps(result.to_dict(), indent=2) + "\n")
        model.save(self.path, dtype=dtype)
        if report:
            from leafzoo.reports.pages import evaluation_page

            self._write(REPORT, evaluation_page(result, model.config, history))
        self._record["finished"] = True
        self._write_record()
        (self.path / RESUME).unlink(missing_ok=True)

    def load_model(self, network: torch.nn.Module | None) -> Classifier:
        """The finished model. Other machines may not see the folder, so they are sent its files."""
        files = self._checkpoint_files() if self.accelerator.num_processes > 1 else None
        if files is None or self.accelerator.is_main_process:
            return load_pretrained(self.path, network=network)
        with TemporaryDirectory() as folder:
            for name, content in files.items():
                (Path(folder) / name).write_bytes(content)
            return load_pretrained(Path(folder), network=network)

    @_in_main_process
    def _checkpoint_files(self) -> dict[str, bytes]:
        return {name: (self.path / name).read_bytes() for name in FILES if (self.path / name).exists()}

    @_in_main_process
    def save_progress(self, loop: "Loop") -> None:
        content = io.BytesIO()  # torch's own file writer hides a full disk behind an obscure error.
        torch.save(loop.state(), content)
        with atomic_file(self.path / RESUME) as unfinished:
            unfinished.write_bytes(content.getbuffer())
        self._write_history(loop.progress.history)

    @_in_main_process
    def load_state(self) -> dict[str, Any] | None:
        path = self.path / RESUME
        if not path.exists():
            return None
        try:
            with zipfile.ZipFile(path) as archive:
                if archive.testzip():  # torch.load checks no checksum.
                    raise ValueError("a checksum is wrong")
            return torch.load(path, map_location="cpu", weights_only=True)
        except Exception as error:
            raise TrainingError(
                f'"{path}" is damaged ({first_line(error)}). Delete it to train from the start.'
            ) from error

    @_in_main_process
    def write_history(self, history: History) -> None:
        self._write_history(history)

    def _write_history(self, history: History) -> None:
        self._write(HISTORY, csv_table(list(history[0]), [row.values() for row in history]))

    def _write(self, name: str, text: str) -> None:
        write_text(self.path / name, text)

    @_in_main_process
    def read_history(self) -> list[dict[str, float]]:
        with suppress(OSError, ValueError, TypeError), (self.path / HISTORY).open(encoding="utf-8") as file:
            return [{key: json.loads(value) for key, value in row.items()} for row in csv.DictReader(file)]
        return []

    def _read_record(self) -> dict[str, Any] | None:
        path = self.path / RUN
        if not path.exists():
            return None
        try:
            record = json.loads(path.read_bytes())
            record = upgrade("run", record, record["format"], f'the run in "{self.path}"')
            # A setting that was added after the run began had its default value.
            recipe = Recipe().updated(dict(record["identity"]["recipe"])).to_dict() | {"data": None}
            return {
                "format": FORMAT,
                "identity": {"loss": None, "transform": None} | record["identity"] | {"recipe": recipe},
                "finished": bool(record["finished"]),
            }
        except (ValueError, KeyError, TypeError, AttributeError) as error:
            raise InputError(
                f'"{path}" is damaged or is not leafzoo\'s. Choose another output folder.'
            ) from error

    def _write_record(self) -> None:
        self._write(RUN, json.dumps(self._record, indent=2) + "\n")


def _differences(stored: Mapping[str, Any], wanted: Mapping[str, Any]) -> Iterator[str]:
    for key, old in stored.items():
        new = wanted.get(key)
        if key != "model_args" and isinstance(old, dict) and isinstance(new, dict):
            yield from _differences(old, new)
        elif key == "labels" and old != new:
            changed = sorted(set(old) ^ set(new or ()))
            yield f"its labels differ ({', '.join(changed[:5]) or 'in their order'})"
        elif old != new:
            yield f"its {key} {'are' if ' ' in key else 'is'} {old}, not {new}"

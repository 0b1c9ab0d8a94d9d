"""The maintainer's copies of the published datasets, and a zoo model's parts of them."""

from pathlib import Path

from leafzoo.checkpoints.config import ModelConfig
from leafzoo.datasets import PhotoTable, Split, load_dataset
from leafzoo.datasets.selection import Selection


class Copies:
    """A folder with a folder for each dataset. Each is listed once, however many models need it."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._tables: dict[str, PhotoTable] = {}

    def table(self, name: str) -> PhotoTable:
        if name not in self._tables:
            self._tables[name] = load_dataset(name, self.folder / name)
        return self._tables[name]

    def splits(self, config: ModelConfig, split_file: Path) -> dict[str, Split]:
        """Each of a model's sources, cut as its stored split says."""
        assert config.provenance is not None
        names = config.provenance.data.name.split("+")
        for name in names:
            self._tables[name] = self.table(name).readable()
        return {name: for_task(self._tables[name], config).split(split_file) for name in names}


def for_task(table: PhotoTable, config: ModelConfig) -> PhotoTable:
    """The photos with the kind of label that the model learned: the full one, the species or the health."""
    assert config.provenance is not None
    return Selection(task=config.provenance.recipe["data"]["task"]).load(table)

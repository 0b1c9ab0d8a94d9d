"""The zoo: the models that ``load_pretrained`` knows by name."""

from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class ZooModel:
    """A bundled checkpoint. The recipe of the same name made it, and its split lies beside its weights."""

    name: str
    description: str

    @property
    def folder(self) -> Path:
        return Path(__file__).with_name("weights") / self.name


ZOO = {
    model.name: model for model in [ZooModel("ccmt-cnn", "cashew and maize diseases: the CCMT study's CNN")]
}
DEFAULT_MODEL = "ccmt-cnn"


def list_pretrained() -> list[str]:
    """The names of the zoo's trained models."""
    return sorted(ZOO)

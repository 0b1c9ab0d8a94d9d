"""What a label means to a grower: its plain name, its cause, what to look for and its look-alikes."""

import tomllib
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from functools import cache
from pathlib import Path
from textwrap import fill
from typing import Any

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from leafzoo._utils import log
from leafzoo._utils.files import StrPath, reachable
from leafzoo._utils.text import printable
from leafzoo.errors import InputError, quoted, unknown_name
from leafzoo.labels.matching import compare_labels
from leafzoo.labels.parsing import canonical_label
from leafzoo.labels.words import read_data

ADVICE = "Ask your local extension service to confirm the diagnosis, and what to do about it."
NOTICE = "This description is model-written, and has not been reviewed by a plant pathologist."
_NO_SOURCE = "No source was opened for it."
_LARGEST_FILE = 2**20

# Each label's entry as plain JSON, which is how checkpoints and exports carry a user's descriptions.
StoredDescriptions = Mapping[str, Mapping[str, Any]]


@dataclass(frozen=True)
class Description:
    """What one label means. A text that is not known is empty.

    Attributes:
        label: The label, as the model spells it.
        name: Its plain name.
        kind: The kind of cause, such as ``"fungus"``, ``"virus"`` or ``"insect"``; or ``"healthy"``.
        cause: What causes it, and how it spreads.
        scientific_name: The Latin name of the cause, or of the weed.
        look_for: The signs to check on the plant.
        look_alikes: What it is confused with.
        sources: The pages that were read for it.
        advice: Where to turn next.
        notice: Who wrote it, and how far it was checked.
        language: The language tag of the texts, such as ``"en"``.
    """

    label: str
    name: str
    kind: str = ""
    cause: str = ""
    scientific_name: str = ""
    look_for: str = ""
    look_alikes: tuple[str, ...] = ()
    sources: tuple[str, ...] = ()
    advice: str = ""
    notice: str = ""
    language: str = ""

    def to_dict(self) -> dict[str, Any]:
        """Plain values, ready for JSON."""
        return asdict(self) | {"look_alikes": list(self.look_alikes), "sources": list(self.sources)}

    def __str__(self) -> str:
        rows = {
            "Kind": [self.kind],
            "Latin name": [self.scientific_name],
            "Cause": [self.cause],
            "Look for": [self.look_for],
            "Look-alikes": self.look_alikes,
            "Sources": self.sources,
        }
        table = [
            _wrapped(text, "" if index else title, 13)
            for title, texts in rows.items()
            for index, text in enumerate(filter(None, texts))
        ]
        footer = [_wrapped(text) for text in (self.advice, self.notice) if text]
        blocks = [[printable(f"{self.name} ({self.label})")], table, footer]
        return "\n\n".join("\n".join(lines) for lines in blocks if lines)


def about(label: str, own: StoredDescriptions | StrPath | None = None) -> Description:
    """Describe a label of the zoo, in any spelling.

    Args:
        label: Such as ``"maize/leaf_blight"`` or ``"Corn___Northern_Leaf_Blight"``.
        own: Your own descriptions, which come first: a TOML file, or a model's ``descriptions``.
    """
    entries = own if isinstance(own, Mapping) else {} if own is None else read_descriptions(own)
    found = _meant(label, list(entries)) or _meant(canonical_label(label) or label, list(_built_in()))
    if len(found) > 1:
        raise InputError(f'the label "{label}" is ambiguous: it could be {quoted(found)}.')
    if not found:
        hint = "`leafzoo about` lists those that have a description."
        raise unknown_name("described label", label, [*entries, *_built_in()], hint, cutoff=0.75)
    return describe_labels(found, entries)[found[0]]


def describe_labels(labels: Iterable[str], own: StoredDescriptions | None = None) -> dict[str, Description]:
    """The description of each label that has one: from ``own``, or else leafzoo's."""
    meanings = {label: canonical_label(label) for label in labels}
    # Only where all are crops, because among other classes "orange" may be a color.
    if all(label in _built_in() for label in meanings):
        meanings = {label: label for label in meanings}
    counts = Counter(meanings.values())
    found = {}
    for label, meaning in meanings.items():
        if own and label in own:
            found[label] = _description(label, _validated(_Entry, own[label], f'the entry of "{label}"'))
        elif meaning and meaning in _built_in():
            known = _built_in()[meaning]
            # Two classes of a model must not be shown under one name.
            name = known.name if counts[meaning] == 1 else plain_name(label)
            found[label] = replace(known, label=label, name=name)
    return found


def plain_name(name: str) -> str:
    """Any label or crop, as it would be written in a sentence: ``bell_pepper`` gives ``Bell pepper``."""
    text = " ".join(name.replace("___", "/").replace("_", " ").replace("/", ": ", 1).split()) or name
    return text[:1].upper() + text[1:]


def read_descriptions(path: StrPath, labels: Sequence[str] | None = None) -> dict[str, dict[str, Any]]:
    """Read and check a user's TOML file of descriptions. With ``labels``, entries are matched to those."""
    file = Path(path).expanduser()
    if not reachable(file).is_file():
        raise InputError(f'there is no file of descriptions at "{file}".')
    if file.stat().st_size > _LARGEST_FILE:
        raise InputError(f'"{file}" is over 1 MB, which is the limit for a file of descriptions.')
    try:
        content = tomllib.loads(file.read_text(encoding="utf-8-sig"))
    except UnicodeDecodeError as error:
        raise InputError(f'"{file}" is not UTF-8 text, as TOML must be. Save it as UTF-8.') from error
    except tomllib.TOMLDecodeError as error:
        example = (
            'An entry starts with a line such as [labels."maize/rust"], and texts go in straight quotes.'
        )
        raise InputError(f'"{file}" is not valid TOML: {error}. {example}') from error
    entries = _entries(_validated(_File, content, f'"{file}"'))
    stored = {name: entry.model_dump(exclude_defaults=True) for name, entry in entries.items()}
    return stored if labels is None else _matched(stored, labels, file)


class _Shared(BaseModel):
    """What the top of a file says for all its entries."""

    model_config = ConfigDict(extra="forbid", defer_build=True)

    advice: str = ""
    notice: str = ""
    language: str = Field("", pattern=r"^([A-Za-z]{2,3}(-[A-Za-z0-9]{2,8})*)?$")


class _Entry(_Shared):
    name: str = ""
    kind: str = ""
    cause: str = ""
    scientific_name: str = ""
    look_for: str = ""
    look_alikes: list[str] = []
    sources: list[str] = []


class _File(_Shared):
    labels: dict[str, _Entry] = Field(min_length=1)


def _validated[Schema: BaseModel](schema: type[Schema], content: object, what: str) -> Schema:
    try:
        return schema.model_validate(content)
    except ValidationError as error:
        fault = error.errors()[0]
        place = ".".join(map(str, fault["loc"]))
        reason = {
            "missing": 'start each entry with a line such as [labels."maize/rust"]',
            "extra_forbidden": f"an entry's keys are {', '.join(sorted(_Entry.model_fields))}",
            "string_pattern_mismatch": 'it must be a language tag, such as "sw" or "pt-BR"',
        }.get(fault["type"], fault["msg"].lower())
        raise InputError(f'{what} has a fault at "{place}": {reason}.') from error


def _entries(file: _File) -> dict[str, _Entry]:
    shared = file.model_dump(exclude={"labels"})
    return {
        name: entry.model_copy(update={key: getattr(entry, key) or text for key, text in shared.items()})
        for name, entry in file.labels.items()
    }


def _matched(entries: dict[str, dict[str, Any]], labels: Sequence[str], file: Path) -> dict[str, Any]:
    match = compare_labels(entries, labels)
    for name, options in match.ambiguous.items():
        raise InputError(f'the entry "{name}" of "{file}" is ambiguous: it could be {quoted(options)}.')
    if not match.positions:
        raise InputError(f'"{file}" describes {quoted(entries)}, but the labels are {quoted(labels)}.')
    if match.unmatched:
        log.warning(f'"{file}" describes {quoted(match.unmatched)}, which the model has no label for.')
    names: dict[str, str] = {}
    for name, position in match.positions.items():
        if (first := names.setdefault(labels[position], name)) != name:
            raise InputError(f'"{file}" describes "{labels[position]}" twice: as "{first}" and "{name}".')
    return {label: entries[name] for label, name in names.items()}


def _meant(name: str, labels: Sequence[str]) -> Sequence[str]:
    match = compare_labels([name], labels)
    return [labels[match.positions[name]]] if match.positions else match.ambiguous.get(name, ())


def _description(label: str, entry: _Entry) -> Description:
    return replace(
        Description(label, **entry.model_dump()),
        name=entry.name or plain_name(label),
        look_alikes=tuple(entry.look_alikes),
        sources=tuple(entry.sources),
    )


@cache
def _built_in() -> dict[str, Description]:
    return {
        label: replace(
            _description(label, entry),
            advice=ADVICE,
            notice=NOTICE if entry.sources else f"{NOTICE} {_NO_SOURCE}",
        )
        for label, entry in _entries(_File.model_validate(read_data("descriptions"))).items()
    }


def _wrapped(text: str, title: str = "", indent: int = 0) -> str:
    return fill(
        printable(" ".join(text.split())),
        100,
        initial_indent=title.ljust(indent),
        subsequent_indent=" " * indent,
        break_long_words=False,
        break_on_hyphens=False,
    )

"""What a cell means: nothing, a tick, a number, one label or several."""

import json
import re
import unicodedata
from collections.abc import Collection

from leafzoo.datasets.readers.names import folded, is_unlabeled, word_set
from leafzoo.labels import typed_label

# "NA" and "None" are not here: they can be classes, such as sodium deficiency and no disease.
_MISSING = word_set("n/a n.a. nan null <na> \\n - -- – — ? ?? .")  # noqa: RUF001
_SPREADSHEET_ERROR = re.compile(r"#(n/[ad]|nv|[\w/¡¿]+[!?])")
_TRUE = word_set("1 true yes y x ✓ ✔ wahr vrai verdadero verdadeiro")
_FALSE = word_set("0 false no n falsch faux falso")


def is_missing(cell: str) -> bool:
    """Whether a cell is empty, or holds what people and programs write for no value."""
    text = cell.lower()
    return not text or text in _MISSING or _SPREADSHEET_ERROR.fullmatch(text) is not None


def plain_number(cell: str) -> str:
    """``1.0`` gives ``1``: a column of whole numbers turns into decimals once it has a gap."""
    if cell.isascii() and cell.isdecimal():
        return cell
    if whole := re.fullmatch(r"(-?\d+)([.,]0+)?", cell):
        return unicodedata.normalize("NFKC", whole[1])
    if re.fullmatch(r"-?\d(\.\d+)?[eE]\+0\d", cell) and float(cell).is_integer():  # As NumPy saves it.
        return str(int(float(cell)))
    return cell


def tick(cell: str) -> bool | None:
    """What a cell of a yes-or-no column says. None if it is no such cell."""
    text = plain_number(cell).lower()
    return True if text in _TRUE else False if text in _FALSE or is_missing(text) else None


def group_name(cell: str) -> str | None:
    text = " ".join(folded(plain_number(cell)).split())
    return None if is_missing(text) or text in ("na", "none", "unknown") else text


def labels_in(cells: Collection[str]) -> dict[str, tuple[str, ...]]:
    """The labels in each of a column's cells: none, one or several."""
    found = {cell: _listed(cell) for cell in set(cells)}
    alone = {folded(labels[0]) for labels in found.values() if len(labels) == 1}
    # Where names have underscores, a space can only stand between two of them.
    has_underscores = any("_" in label for label in alone)
    proven = {cell for cell, labels in found.items() if len(labels) == 1 and _is_run_of(labels[0], alone)}
    for cell, labels in found.items():
        if len(labels) == 1:
            pieces = re.split(r"\s*[,+&]\s*|\s+and\s+", labels[0])
            if not pieces[1:] and (cell in proven or (proven and has_underscores)):
                pieces = re.split(r"[\s/]+", labels[0])
            if pieces[1:] and all(pieces) and (cell in proven or not alone.isdisjoint(map(folded, pieces))):
                found[cell] = tuple(pieces)
    return found


def _listed(cell: str) -> tuple[str, ...]:
    """The labels of a cell that marks them plainly: as JSON, as a Python list, or by ``;`` or ``|``."""
    pieces = re.split("[;|]", cell)
    if cell.startswith(("[", "{")) and cell.endswith(("]", "}")):
        try:
            value = json.loads(cell if '"' in cell else cell.replace("'", '"'))
        except ValueError, RecursionError:
            value = None
        value = value.get("choices", value.get("taxonomy")) if isinstance(value, dict) else value
        if isinstance(value, list):
            pieces = ["/".join(map(str, item)) if isinstance(item, list) else str(item) for item in value]
    labels = (plain_number(typed_label(" ".join(piece.split()))) for piece in pieces)
    return tuple(
        dict.fromkeys(label for label in labels if not is_missing(label) and not is_unlabeled(label))
    )


def _is_run_of(label: str, alone: set[str]) -> bool:
    """Whether a label is two or more of the others, one after another."""
    pieces = re.split(r"[\s/]+", folded(label))[:30]
    ends = {0}
    for end in range(1, len(pieces) + 1):
        starts = ends - {0} if end == len(pieces) else ends
        if any(" ".join(pieces[start:end]) in alone for start in starts):
            ends.add(end)
    return len(pieces) in ends

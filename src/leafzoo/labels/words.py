"""Cut a name into words, so that letter case, separators, plurals and misspellings make no difference."""

import re
import tomllib
import unicodedata
from functools import cache, lru_cache
from importlib.resources import files
from itertools import groupby
from typing import Any

Words = tuple[str, ...]

# A sign, a decimal point and a comparison belong to a number: "-1", "1.5" and "<5" are not "1", "15" and "5".
_NUMBER = re.compile(r"((?:^-)?[0-9]+(?:\.[0-9]+)?)")
_LONGEST_COMPOUND = 60


@cache
def read_data(name: str) -> dict[str, Any]:
    """One of the TOML files in ``labels/data``."""
    return tomllib.loads((files("leafzoo.labels") / "data" / f"{name}.toml").read_text(encoding="utf-8"))


@cache
def word_list(*kinds: str) -> frozenset[str]:
    """The words of these lists in ``words.toml``."""
    return frozenset(word for kind in kinds for word in read_data("words")[kind])


def typed_label(name: str) -> str:
    """A user's label as typed, in the one Unicode form on which macOS and Linux copies agree."""
    return unicodedata.normalize("NFC", name)


def spelling_of(name: str) -> str:
    """The name's letters and numbers in order: the same for ``Leaf-Spot`` and ``leafspot``, or 1 and 1.0."""
    return "".join(f" {token} " if is_number(token) else token for token in _tokens(name)) or name


@lru_cache(maxsize=4096)
def words_of(name: str) -> Words:
    """The name's words, each in its standard form."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z]{2})", " ", name)
    return tuple(word for token in _tokens(spaced) for word in _known_words(token) or (token,))


def is_number(word: str) -> bool:
    return _NUMBER.fullmatch(word) is not None


def is_letter(word: str) -> bool:
    return len(word) == 1 and word.isascii()


def _tokens(name: str) -> list[str]:
    text = unicodedata.normalize("NFKD", name).casefold().strip()
    # Only Latin accents go. In other scripts a mark makes another word.
    text = unicodedata.normalize("NFC", re.sub(r"(?<=[a-z])[\u0300-\u036f]+", "", text))
    tokens = []
    for position, piece in enumerate(_NUMBER.split(text)):
        if position % 2:
            whole, _, fraction = piece.partition(".")
            tokens.append(re.sub(r"^0+(?=[0-9])", "", f"{whole}.{fraction}".rstrip("0").rstrip(".")))
        else:
            tokens += ["".join(run) for is_gap, run in groupby(piece, _is_separator) if not is_gap]
    return [*tokens, "-"] if text.endswith("-") else tokens  # As in the grades "A" and "A-".


def _is_separator(character: str) -> bool:
    return unicodedata.category(character)[0] in "PZC" and character not in "?*"  # "Rust?" is not "rust".


@cache
def _lexicon() -> dict[str, str]:
    """Each known form of a word, with its standard form."""
    words, crops = read_data("words"), read_data("crops")
    phrases = [*crops["crops"], *crops["not_crops"], *(n for ns in crops["synonyms"].values() for n in ns)]
    phrases += [word for listed in words.values() if isinstance(listed, list) for word in listed]
    standard = {word: word for phrase in phrases for word in phrase.split()}
    standard |= {form: word for word, forms in words["variants"].items() for form in (word, *forms)}
    plurals = {plural: word for form, word in standard.items() if len(form) > 2 for plural in _plurals(form)}
    return plurals | standard


def _plurals(word: str) -> Words:
    if word.endswith("y"):
        return f"{word}s", f"{word[:-1]}ies"
    return (f"{word}s", f"{word}es") if word.endswith(("o", "ch", "sh", "s")) else (f"{word}s",)


@lru_cache(maxsize=4096)
def _known_words(token: str) -> Words:
    """The known words that make up all of a token, as in ``redrot``, or none."""
    lexicon = _lexicon()
    if token in lexicon:
        return (lexicon[token],)
    if len(token) <= _LONGEST_COMPOUND:
        for cut in range(len(token) - 3, 1, -1):
            first = token[:cut]
            is_word = first in lexicon and (cut > 2 or first in word_list("negations"))
            if is_word and (rest := _known_words(token[cut:])):
                return (lexicon[first], *rest)
    return ()

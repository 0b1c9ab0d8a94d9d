import json
import re

import pytest

import leafzoo
from leafzoo.errors import InputError
from leafzoo.labels import NOTICE, VOCABULARY, about, describe_labels, plain_name, read_descriptions
from leafzoo.zoo.locate import find_checkpoint

SWAHILI = """
language = "sw"
advice = "Muulize afisa ugani."

[labels."Corn___Common_rust"]
name = "Kutu ya mahindi"
look_alikes = ["Madoa ya majani"]
"""


@pytest.fixture
def write(tmp_path):
    def write(text, encoding="utf-8"):
        (tmp_path / "about.toml").write_bytes(text.encode(encoding))
        return tmp_path / "about.toml"

    return write


def test_a_label_is_described_in_any_spelling():
    found = about("Corn_(maize)___Northern_Leaf_Blight")
    assert found == about("maize/leaf_blight")
    assert about("Esca").label == "grape/esca"
    assert (found.name, found.kind, found.scientific_name) == (
        "Maize leaf blight",
        "fungus",
        "Exserohilum turcicum",
    )
    assert all(text in " ".join(str(found).split()) for text in (found.look_for, *found.look_alikes, NOTICE))
    assert json.loads(json.dumps(found.to_dict())) == found.to_dict()


def test_every_label_of_the_zoo_has_a_whole_and_honest_entry():
    zoo = {label for name in leafzoo.list_pretrained() for label in find_checkpoint(name).config.labels}
    for label in zoo | set(VOCABULARY):
        found = about(label)
        assert all((found.name, found.kind, found.cause, found.look_for, found.look_alikes)), label
        assert found.scientific_name or found.kind in ("healthy", "disorder", "none"), label
        assert "extension service" in found.advice
        assert "model-written" in found.notice
        assert bool(found.sources) != ("No source" in found.notice), label
        remedy = r"fungicide|insecticide|pesticide|copper|sulfur|mancozeb|neem|\b(ml|kg|g)/|\bapply\b"
        assert not re.search(remedy, " ".join((found.cause, found.look_for, *found.look_alikes)), re.I), label


def test_a_crop_is_described_only_among_crops():
    assert describe_labels(["orange", "peach"])["orange"].scientific_name == "Citrus sinensis"
    assert describe_labels(["orange", "yellow"]) == {}


@pytest.mark.parametrize(
    ("label", "message"),
    [
        ("late blight", 'could be "potato/late_blight", "tomato/late_blight"'),
        ("maize/leaf_bligt", "Did you mean"),
    ],
)
def test_a_label_that_cannot_be_found_is_refused(label, message):
    with pytest.raises(InputError, match=message):
        about(label)


def test_two_classes_never_share_one_name():
    described = describe_labels(["Corn_blight", "maize/leaf_blight", "Tomato___healthy", "teff/rust"])
    assert [found.name for found in described.values()] == [
        "Corn blight",
        "Maize: leaf blight",
        "Healthy tomato",
    ]
    assert plain_name("bell_pepper") == "Bell pepper"


@pytest.mark.parametrize("text", [SWAHILI, "\ufeff" + SWAHILI.replace("\n", "\r\n")])
def test_a_users_entry_replaces_ours_whole_and_survives_json(write, text):
    labels = ["maize/common_rust", "maize/healthy"]
    stored = json.loads(json.dumps(read_descriptions(write(text), labels)))
    rust, healthy = describe_labels(labels, stored).values()
    assert (rust.name, rust.language, rust.advice) == ("Kutu ya mahindi", "sw", "Muulize afisa ugani.")
    assert (rust.look_alikes, rust.cause, rust.notice) == (("Madoa ya majani",), "", "")
    assert healthy == about("maize/healthy")
    assert about("corn rust", stored) == rust
    assert about("maize/common_rust", write(text)).name == rust.name


def test_an_entry_for_no_label_is_reported(write, caplog):
    assert list(read_descriptions(write(SWAHILI + "[labels.zebra]"), ["maize/common_rust"])) == [
        "maize/common_rust"
    ]
    assert '"zebra"' in caplog.text


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "start each entry"),
        ("label,name\nrust,Kutu", "not valid TOML.*line 1"),
        ('[labels.rust]\nnmae = "x"', 'labels.rust.nmae": an entry.s keys are .*name'),
        ('[labels.rust]\nlook_alikes = "x"', "look_alikes.*list"),
        ('language = "Swahili"\n[labels.rust]', "language tag"),
        ("[labels.zebra]", 'describes "zebra", but the labels are "maize/rust"'),
        ("[labels.rust]", "ambiguous"),
        ('[labels."maize/rust"]\n[labels.Corn_rust]', "twice"),
        pytest.param("#" * 2**20 + SWAHILI, "over 1 MB", id="large"),
    ],
)
def test_a_faulty_file_is_refused_with_the_cause(write, text, message):
    with pytest.raises(InputError, match=message):
        read_descriptions(write(text), ["maize/rust", "bean/rust"])


def test_a_file_in_another_encoding_or_absent_is_refused(write, tmp_path):
    with pytest.raises(InputError, match="Save it as UTF-8"):
        read_descriptions(write(SWAHILI, "utf-16"))
    with pytest.raises(InputError, match="no file of descriptions"):
        read_descriptions(tmp_path / "absent.toml")


def test_a_stored_entry_is_checked_and_stays_text():
    with pytest.raises(InputError, match='entry of "rust"'):
        describe_labels(["rust"], {"rust": {"name": 3}})
    assert "\x1b" not in str(about("rust", {"rust": {"name": "\x1b[2J", "cause": "\x1b[2J"}}))

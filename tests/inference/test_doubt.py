"""Candidates, one answer for a plant, crops and ensembles, on a model whose scores the test chooses."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import leafzoo
from leafzoo.errors import InputError, UnreadableImageError
from leafzoo.images.preprocessing import Preprocessing
from leafzoo.inference.candidates import candidate_mask

LABELS = ("maize/healthy", "maize/common_rust", "soybean/healthy", "tomato/late_blight")
HEALTHY, RUST, SOYBEAN, BLIGHT = LABELS


class Scripted(leafzoo.Predictor):
    """It reads the percentages and the novelty that `photo` wrote into a picture's first row."""

    seen, all_photos_recorded, labels = None, False, LABELS
    is_calibrated, candidate_threshold = True, 0.2

    def __init__(self, size=5, **attributes):
        self.preprocessing = Preprocessing(size)
        vars(self).update(attributes)

    def score_batch(self, prepared):
        rows = np.stack(prepared)[:, 0, :, 0].astype(np.float32)
        return {"probabilities": rows[:, :4] / 100, "novelty": rows[:, 4]}


def photo(*percentages, unknown=False):
    return np.tile(np.uint8([*percentages, 2 * unknown])[None, :, None], (5, 1, 3))


@pytest.mark.parametrize(
    ("percentages", "threshold", "candidates"),
    [
        ((90, 5, 5, 0), 0.2, (HEALTHY,)),
        ((30, 60, 10, 0), 0.2, (RUST, HEALTHY)),
        ((25, 75, 0, 0), 0.25, (RUST, HEALTHY)),
        ((45, 20, 18, 17), 0.6, (HEALTHY, RUST)),
        ((50, 0, 0, 50), 0.6, (HEALTHY, BLIGHT)),
    ],
)
def test_candidates_reach_the_threshold_and_hold_over_half(percentages, threshold, candidates):
    found = Scripted(candidate_threshold=threshold).predict(photo(*percentages))
    assert (found.candidates, found.is_unsure) == (candidates, len(candidates) > 1)
    assert found.to_dict()["candidates"] == list(candidates)


@given(st.integers(0, 999), st.integers(1, 80), st.floats(1e-4, 1))
def test_candidates_are_the_best_labels_and_cover_the_conformal_set(seed, labels, threshold):
    rows = np.random.default_rng(seed).dirichlet(np.full(labels, 0.3), 20)
    for row, mask in zip(rows, candidate_mask(rows, threshold), strict=True):
        assert mask[row >= threshold].all()
        assert row[mask].sum() > 0.5
        assert row[mask].min() > row[~mask].max(initial=0)
        assert row[mask].min() >= threshold or row[mask].sum() - row[mask].min() <= 0.5


def test_an_unknown_or_unreadable_photo_is_never_sure():
    found = Scripted().predict([photo(100, 0, 0, 0, unknown=True), b"no picture"])
    assert [(answer.candidates, answer.is_unsure) for answer in found] == [((), True)] * 2


@pytest.mark.parametrize("weed", ["weed/lantana", "Parthenium", "Weed/dock"])
def test_a_models_only_weed_gets_no_warning_about_its_health(weed):
    found = Scripted(labels=(*LABELS[:3], weed)).predict(photo(0, 0, 2, 98))
    assert (found.label, found.note) == (weed, None)


def test_a_crops_only_label_must_win_among_all_labels():
    blighted = Scripted().predict(photo(0, 0, 2, 98), crop="soybean")
    assert (blighted.label, blighted.best) == ("unknown", SOYBEAN)
    assert blighted.confidence == pytest.approx(0.02)
    well = Scripted().predict(photo(20, 0, 80, 0), crop="soybean")
    assert (well.label, well.confidence) == (SOYBEAN, pytest.approx(0.8))
    assert "cannot judge the health of soybean" in well.note


def test_a_crop_narrows_the_candidates_under_any_of_its_names():
    found = Scripted().predict(photo(2, 38, 0, 60), crop="Corn")
    assert (found.candidates, found.confidence) == ((RUST,), pytest.approx(0.95))


def test_labels_in_a_publishers_spelling_name_their_crop():
    model = Scripted(labels=("Corn___healthy", "Corn___rust", "Tomato___healthy", "Tomato___Late_blight"))
    found = model.predict(photo(60, 0, 10, 30), crop="tomato")
    assert (found.label, found.crop.lower()) == ("Tomato___Late_blight", "tomato")


def test_photos_of_one_plant_give_their_mean():
    found = Scripted().predict_together([photo(40, 60, 0, 0), photo(0, 100, 0, 0), photo(5, 95, 0, 0)])
    assert (found.candidates, found.confidence) == ((RUST,), pytest.approx(0.85))
    alone = photo(30, 60, 10, 0)
    assert Scripted().predict_together([alone], crop="maize") == Scripted().predict(alone, crop="maize")


def test_healthy_leaves_do_not_hide_a_sick_one():
    found = Scripted().predict_together([photo(100, 0, 0, 0)] * 9 + [photo(5, 95, 0, 0)])
    assert found.candidates == (HEALTHY, RUST)


def test_unknown_photos_have_no_say_unless_they_are_the_most():
    leaf, thumb = photo(0, 100, 0, 0), photo(0, 0, 0, 100, unknown=True)
    assert Scripted().predict_together([leaf, thumb]).probabilities[RUST] == 1
    assert Scripted().predict_together([leaf, thumb, thumb]).label == "unknown"


def test_one_answer_needs_photos_that_can_be_read():
    with pytest.raises(UnreadableImageError, match="photo 2"):
        Scripted().predict_together([photo(0, 100, 0, 0), b"no picture"])
    with pytest.raises(InputError, match="at least one photo"):
        Scripted().predict_together([])


def test_an_ensemble_claims_no_more_than_its_weakest_member():
    pair = leafzoo.Ensemble([Scripted(), Scripted(is_calibrated=False, candidate_threshold=0.05)])
    for model in (pair, pair.with_tta()):
        assert (model.is_calibrated, model.candidate_threshold) == (False, 0.05)
        assert "Some of these models are uncalibrated" in model.calibration_warning
    assert leafzoo.Ensemble([Scripted(), Scripted()]).with_tta().calibration_warning is None


def test_an_ensemble_scores_whole_pixels_at_each_members_size_and_under_flips():
    pixels = [photo(10, 20, 30, 40), photo(70, 10, 10, 10)]
    pair = leafzoo.Ensemble([Scripted(), Scripted(labels=LABELS[::-1])])
    assert pair.score(pixels) == pytest.approx(np.array([[0.25] * 4, [0.4, 0.1, 0.1, 0.4]]))
    assert Scripted().with_tta().score(pixels)[0] == pytest.approx([0.05, 0.3, 0.3, 0.3])
    gray = [np.full((9, 9, 3), 25, np.uint8)]
    assert leafzoo.Ensemble([Scripted(), Scripted(9)]).with_tta().score(gray)[0] == pytest.approx([0.25] * 4)

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import softmax

from leafzoo.classifier.calibration import HeldOutScores, fitting_sample
from leafzoo.classifier.thresholds import fit_candidate_threshold, fit_temperature
from leafzoo.inference.candidates import candidate_mask


def source(photos, *, skill=2.0, boast=1.0, farness=0.0, name="", is_field=True, seed=0):
    """Held-out scores whose logits, divided by ``boast``, are the true odds."""
    random = np.random.default_rng(seed)
    logits = random.normal(0, skill, (photos, 6))
    return HeldOutScores(
        logits=(logits * boast).astype(np.float32),
        further={},
        cues=random.normal(farness, 1, (photos, 2)).astype(np.float32),
        targets=(logits + random.gumbel(size=logits.shape)).argmax(axis=1),
        is_field=np.full(photos, is_field),
        sources=np.full(photos, name),
        groups=(None,) * photos,
    )


def unknown(photos, calibration):
    return (photos.scores(calibration)["novelty"] > 1).mean()


def test_the_temperature_undoes_overconfidence():
    assert source(4000, boast=3).calibration().temperature == pytest.approx(3, rel=0.06)


def test_a_model_of_several_sites_allows_for_a_new_one():
    one, several = (
        HeldOutScores.join([source(100, name="north"), source(100, name=other, seed=1)]).calibration()
        for other in ("north", "south")
    )
    assert several.temperature == pytest.approx(1.2 * one.temperature, rel=1e-3)


def test_a_faultless_validation_part_does_not_claim_certainty():
    temperature = fit_temperature(np.log(np.tile([0.999, 0.001], (60, 1))), np.zeros(60, dtype=int))
    assert 1 / (1 + 999 ** (-1 / temperature)) == pytest.approx(61 / 62, abs=1e-3)


def test_few_new_photos_of_one_source_are_unknown():
    assert 0.02 < unknown(source(5000, seed=1), source(2000).calibration()) < 0.05


def test_no_likeness_excuses_a_distant_picture():
    distant = source(500, seed=1)
    distant.cues[:] += (6, -40)
    assert unknown(distant, source(2000).calibration()) > 0.95


def test_a_few_very_unlike_mistakes_do_not_let_distant_pictures_pass():
    photos = source(2000)
    photos.cues[:100, 1] += 40
    distant = source(500, seed=1)
    distant.cues[:, 0] += 5
    assert unknown(distant, photos.calibration()) > 0.95


@pytest.mark.parametrize("is_field", [False, True])
def test_a_large_easy_source_does_not_speak_for_a_hard_field(is_field):
    hard = {"boast": 2, "farness": 1.5, "name": "web"}
    easy = source(8000, skill=12, name="sheet", is_field=is_field)
    calibration = HeldOutScores.join([easy, source(600, **hard)]).calibration()
    assert calibration.temperature == pytest.approx(2.4 if is_field else 2, rel=0.15)
    assert 0.04 < unknown(source(5000, **hard, seed=1), calibration) < 0.1
    assert unknown(source(500, farness=6), calibration) > 0.99


@pytest.mark.parametrize("skill", [2, 3, 6])
def test_sure_answers_are_nine_in_ten_right_and_candidates_hold_the_truth(skill):
    calibration, new = (
        source(1000, skill=skill, boast=2).calibration(),
        source(8000, skill=skill, boast=2, seed=1),
    )
    probabilities = new.scores(calibration)["probabilities"]
    candidates = candidate_mask(probabilities, calibration.candidate_threshold)
    holds_truth, is_sure = candidates[np.arange(8000), new.targets], candidates.sum(axis=1) == 1
    assert holds_truth.mean() > 0.9
    assert holds_truth[is_sure].mean() > 0.9
    assert is_sure.mean() > {2: 0.05, 3: 0.25, 6: 0.6}[skill]


def test_photos_of_a_few_groups_are_weaker_evidence():
    photos = source(1500)
    grouped = replace(photos, groups=tuple(np.arange(1500) % 3))
    assert grouped.calibration().candidate_threshold < photos.calibration().candidate_threshold


@given(st.integers(0, 1000), st.integers(1, 300), st.floats(0.1, 40))
def test_the_sure_answers_among_the_fitting_photos_are_always_nine_in_ten_right(seed, photos, boast):
    scores = source(photos, seed=seed)
    probabilities = softmax(scores.logits.astype(np.float64) * min(boast, 3), axis=1)
    threshold = fit_candidate_threshold(probabilities, scores.targets, np.arange(photos))
    is_sure = np.sort(probabilities, axis=1)[:, -2] < threshold
    assert 0 < threshold <= 0.1
    assert (probabilities.argmax(axis=1) == scores.targets)[is_sure].sum() >= 0.9 * is_sure.sum()


def test_the_sample_keeps_rare_labels_and_small_sources_whole():
    targets, sources = np.repeat([0, 0, 1], [900, 30, 5]), np.repeat(["lab", "field", "lab"], [900, 30, 5])
    rows = fitting_sample(targets, sources, most=100)
    assert len(set(rows)) == 100
    assert set(range(900, 935)) <= set(rows)

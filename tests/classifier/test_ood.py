import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from leafzoo.classifier.gaussians import LabelGaussians, Statistics
from leafzoo.classifier.ood import Detector
from leafzoo.models.backbone import Features


def clusters(labels, photos, width=12, seed=0):
    """Features around a center for each label, which does not depend on the seed."""
    targets = torch.tensor(labels).repeat(photos)
    centers = 3 * torch.randn(20, width, generator=torch.Generator().manual_seed(99))
    noise = torch.randn(len(targets), width, generator=torch.Generator().manual_seed(seed))
    return centers[targets] + noise * torch.linspace(0.3, 1, width), targets


def outputs(rows, batch=50):
    for part in rows.split(batch):
        cell = part[..., None, None]
        yield Features(part, cell, (cell,)), {"label": torch.zeros(len(part), 2)}


def cues(detector, rows):
    return torch.cat([detector(features) for features, _ in outputs(rows)])


def test_distance_and_likeness_are_the_textbook_ones():
    rows, targets = clusters([0, 1, 2], 400)
    probes = clusters([0, 2, 7], 5, seed=1)[0]
    means = torch.stack([rows[targets == label].mean(dim=0) for label in range(3)])
    within = (rows - means[targets]).T.cov(correction=0)
    within += torch.eye(12) * within.diagonal().mean() * (0.05 + 12 / 1200)

    def distance(mean, covariance):
        return ((probes - mean) @ covariance.inverse() * (probes - mean)).sum(dim=1)

    distances = torch.stack([distance(mean, within) for mean in means], dim=1)
    toward = (means - means.mean(dim=0)) @ within.inverse()
    shares = (probes - means.mean(dim=0)) @ toward.T / (toward * (means - means.mean(dim=0))).sum(dim=1)
    found = LabelGaussians.of(Statistics.of(rows, targets, 3))(probes)
    torch.testing.assert_close(found, (distances, shares.amax(dim=1)), rtol=0.01, atol=0.01)


@given(st.integers(60, 230), st.integers(0, 100))
def test_adding_photos_later_gives_the_detector_of_all_of_them(cut, seed):
    rows, targets = clusters([0, 1, 2, 3], 60, seed=seed)
    order = targets.argsort(stable=True)
    rows, targets = rows[order], targets[order].numpy()
    cut += cut % 60 == 1  # A label's only photo is not kept.
    first = Detector.fit(outputs(rows[:cut]), targets[:cut], targets[cut - 1] + 1)
    stored = Detector.from_arrays(first.to_arrays())
    later = Detector.fit(outputs(rows[cut:]), targets[cut:], 4, earlier=stored)
    probes = clusters([0, 3, 9], 3, seed=101)[0]
    expected = cues(Detector.fit(outputs(rows), targets, 4), probes)
    torch.testing.assert_close(cues(later, probes), expected, rtol=0.03, atol=0.1)


def test_a_new_label_is_strange_until_it_is_added():
    rows, targets = clusters([0, 1, 2], 100)
    detector = Detector.fit(outputs(rows), targets.numpy(), 3)
    known, new = clusters([0, 1, 2], 30, seed=1)[0], clusters([3], 30, seed=1)[0]
    assert (cues(detector, new).amin(dim=0) > cues(detector, known).amax(dim=0)).all()
    extended = Detector.fit(outputs(clusters([3], 20)[0]), np.full(20, 3), 4, earlier=detector)
    assert (cues(extended, new).median(dim=0).values < cues(extended, known).amax(dim=0)).all()


def test_a_narrow_stage_is_heard_beside_a_wide_one():
    def features(seed, shift=0.0):
        wide, narrow = (clusters([0, 1], 200, width, seed)[0] for width in (900, 12))
        stages = (narrow + shift * torch.tensor([1, -1] * 6), wide, wide)
        return Features(wide, wide[..., None, None], tuple(stage[..., None, None] for stage in stages))

    detector = Detector.fit([(features(0), {})], clusters([0, 1], 200)[1].numpy(), 2)
    usual, odd = (detector(features(1, shift))[:, 0] for shift in (0.0, 5.0))
    assert (odd > usual.quantile(0.99)).float().mean() > 0.95


def test_stages_that_each_resemble_another_label_make_a_photo_distant():
    def features(labels, early_labels, seed):
        late, early = (clusters(some, 100, 40, seed)[0] for some in (labels, early_labels))
        return Features(late, late[..., None, None], (early[..., None, None],))

    detector = Detector.fit([(features([0, 1], [0, 1], 0), {})], np.tile([0, 1], 100), 2)
    usual, mixed = (detector(features([0], early, 1))[:, 0] for early in ([0], [1]))
    assert mixed.min() > usual.max()


def test_what_is_stored_is_small_however_many_photos_and_features():
    rows, targets = clusters(list(range(20)), 15, width=5000)
    arrays = Detector.fit(outputs(rows), targets.numpy(), 80).to_arrays()
    assert sum(array.nbytes for array in arrays.values()) < 1_100_000
    assert all(len(rows) not in array.shape for array in arrays.values())


def test_a_labels_only_photo_leaves_no_trace():
    rows, targets = clusters([0, 1], 30)
    one, other = (
        Detector.fit(
            outputs(torch.cat([rows, clusters([label], 1)[0]])), np.append(targets, 2), 3
        ).to_arrays()
        for label in (5, 6)
    )
    assert all(np.array_equal(one[name], other[name]) for name in one)


@pytest.mark.parametrize("rows", [torch.zeros(6, 4), torch.ones(6, 1), torch.eye(4)[:2]])
def test_features_that_never_vary_give_finite_cues(rows):
    detector = Detector.fit(outputs(rows), np.arange(len(rows)) % 2, 3)
    assert cues(detector, torch.cat([rows, rows + 1])).isfinite().all()

import csv

import numpy as np
import pytest
from scipy import stats
from tiny import SETTINGS

import leafzoo
from leafzoo.errors import InputError
from leafzoo.evaluation import bootstrap_interval, corrected_t_test, mcnemar_test, paired_t_test
from leafzoo.experiments.variants import Study, plan_variants
from leafzoo.training.loop import Loop

QUICK = {**SETTINGS, "image_size": 16}
MODELS = ["tiny_net", "logistic_regression"]


@pytest.fixture(scope="module")
def output(tmp_path_factory):
    return tmp_path_factory.mktemp("comparison")


@pytest.fixture(scope="module")
def comparison(drawings, output):
    return leafzoo.compare(drawings, MODELS, folds=3, focus="drawing/rust", output=output, settings=QUICK)


def test_rows_share_folds_that_test_each_photo_once(comparison):
    first, second = ([cell.result.paths for cell in comparison.cells[name]] for name in MODELS)
    assert first == second
    assert len({path for paths in first for path in paths}) == sum(map(len, first)) == 60


def test_the_tables_agree(comparison, output):
    rows = list(csv.DictReader((output / "comparison.csv").read_text().splitlines()))
    for name, row in zip(MODELS, rows, strict=True):
        scores = comparison.scores(name)
        assert float(row["macro_f1"]) == pytest.approx(np.mean(scores), abs=1e-5)
        shown = f"{np.mean(scores):.3f} ± {np.std(scores, ddof=1):.3f}"
        assert shown in str(comparison)
        assert shown in (output / "comparison.md").read_text(encoding="utf-8")
        assert (row["p_value"] == "") == (name == comparison.best)
    assert "drawing/rust_precision" in str(comparison)


def test_per_photo_predictions_are_saved(comparison, output):
    rows = list(csv.DictReader((output / "tiny_net/fold-1-seed-0/predictions.csv").read_text().splitlines()))
    assert (
        np.mean([row["label"] == row["predicted"] for row in rows])
        == comparison.cells["tiny_net"][1].result.accuracy
    )
    assert rows[0]["path"].startswith("drawing/")


def test_a_finished_cell_is_never_trained_again(comparison, drawings, output, monkeypatch):
    monkeypatch.delattr(Loop, "run")
    again = leafzoo.compare(drawings, MODELS, folds=3, focus="drawing/rust", output=output, settings=QUICK)
    assert [again.scores(name) for name in MODELS] == [comparison.scores(name) for name in MODELS]


def test_a_grid_over_seeds_keeps_one_split(cli, drawings, tmp_path):
    grid = ["--grid", "sampler=weighted,undersample", "--grid", "augment=rare", "--seeds", 2]
    status, out, _ = cli(
        "compare", drawings, "--model", "tiny_net", *grid, "--epochs", 1, "-o", tmp_path, "--format", "csv"
    )
    assert status == 0
    assert [(row["name"], row["runs"]) for row in csv.DictReader(out.splitlines())] == [
        (f"tiny_net sampler={sampler} augment=rare", "2") for sampler in ("weighted", "undersample")
    ]
    assert len({path.read_bytes() for path in tmp_path.rglob("split.json")}) == 1


def test_a_users_model_joins_a_study_beside_its_published_rows(drawings):
    settings = {**QUICK, "data": {"classes": "all", "split": "grouped", "stop_on_test": True}}
    table = leafzoo.compare(drawings, "tiny_net", study="ccmt", only="linear", folds=1, settings=settings)
    assert [(row["name"], row["published"]) for row in table.rows] == [
        ("linear", "macro-F1 0.303"),
        ("tiny_net", ""),
    ]
    assert table.cells["linear"][0].train_photos == 51
    assert "also chose the epoch" in str(table)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"models": ["tiny_net", "resnet-18"]}, "resnet18"),
        ({"models": MODELS, "grid": {"epochs": [1, 0]}}, "epochs must be"),
        ({"models": MODELS, "focus": "drawing/rus"}, 'Did you mean "drawing/rust"'),
        ({"models": MODELS, "folds": 3, "test": "mcnemar"}, "corrected or t"),
        ({"models": ["mlp", "mlp"]}, "two rows"),
    ],
)
def test_a_mistake_is_refused_before_any_training(drawings, tmp_path, arguments, message):
    with pytest.raises(InputError, match=message):
        leafzoo.compare(drawings, output=tmp_path / "out", **arguments)
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize("name", leafzoo.list_studies())
def test_a_shipped_study_has_rows_of_known_models(name):
    arms = plan_variants(Study.load(name), [], ["tiny_net"], {}, [], {})
    assert len(arms) > 2
    assert {arm.recipe.model.split(".")[0] for arm in arms} <= set(leafzoo.list_models())


def result(right, groups=()):
    return leafzoo.Evaluation(
        ("a", "b"), np.zeros(len(right), dtype=int), np.eye(2)[1 - np.array(right)], groups=groups
    )


def test_t_tests():
    first, second = [0.9, 0.92, 0.88, 0.91, 0.93], [0.88, 0.91, 0.87, 0.88, 0.92]
    plain = stats.ttest_rel(first, second)
    assert paired_t_test(first, second).p_value == pytest.approx(plain.pvalue)
    corrected = 2 * stats.t.sf(plain.statistic * np.sqrt(0.2 / (0.2 + 0.25)), 4)
    assert corrected_t_test(first, second, test_to_train=0.25).p_value == pytest.approx(corrected)
    assert paired_t_test(first, first) == (0, 1)


def test_mcnemar_counts_only_the_disagreements():
    assert mcnemar_test(result([1] * 6 + [1, 0]), result([0] * 6 + [1, 0])) == (0.75, pytest.approx(2 / 2**6))


def test_an_interval_by_group_is_wider_when_a_groups_photos_agree():
    right = [1] * 60 + [0] * 40
    by_photo = np.ptp(bootstrap_interval(result(right)))
    assert by_photo == pytest.approx(2 * 1.96 * np.sqrt(0.24 / 100), rel=0.15)
    assert np.ptp(bootstrap_interval(result(right, tuple(str(i // 10) for i in range(100))))) > 2.5 * by_photo


def test_a_table_of_one_row_speaks_of_no_test(comparison, drawings):
    assert "; p is" in comparison.notes[0]
    assert "; p is" not in leafzoo.compare(drawings, "tiny_net", folds=1, settings=QUICK).notes[0]

"""Make the manual's pictures from drawn leaves, so that they hold nobody's photo.

    python benchmarks/manual_pictures.py docs/images [--few-photos WORK]

It trains a lesion head over DINOv2-S, and shows its real answers for new drawings. The evidence maps are
those of crops-vit. With --few-photos it draws only the curve of accuracy, from few_photos.py's WORK.
"""

import argparse
import io
import itertools
import json
import sys
import tempfile
from collections import defaultdict
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import NullLocator, PercentFormatter
from PIL import Image, ImageFilter, ImageOps

import leafzoo
from leafzoo import reports
from leafzoo.datasets.drawings import LABELS, draw_leaf
from leafzoo.reports.plots import BLUE, GRAY, ORANGE
from leafzoo.web import build_app

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from browser import Page, chromium, set_screen, static_host

PHONE, LAPTOP = (360, 700), (1200, 960)
ABOUT = """
[labels."drawing/healthy"]
name = "Healthy leaf"
[labels."drawing/mildew"]
name = "Mildew"
look_for = "White, powdery patches."
[labels."drawing/rust"]
name = "Rust"
look_for = "Small orange spots."
"""
VISITS = {"healthy": "Plot 1", "mildew": "Plot 2, by the hedge", "rust": "Plot 3, six plants"}
# How many leaves of each label a plot has.
PLOTS = {"Hedge": (5, 9, 0), "North": (12, 0, 1), "River": (3, 1, 10)}
CURVES = {
    "probe": ("leafzoo's default probe", "o-", BLUE),
    "old": ("fine-tuned MobileNetV4", "s--", ORANGE),
    "fastai": ("fastai", "^:", GRAY),
}


def drawn(label, random, path, blur=0):
    path.parent.mkdir(parents=True, exist_ok=True)
    leaf = draw_leaf(label, random, size=900).reduce(2)
    leaf.filter(ImageFilter.GaussianBlur(blur)).save(path, quality=92)
    return path


def drawn_table(folder, seed, most_blur):
    """Some leaves are out of focus, so that a model has something to doubt."""
    random = np.random.default_rng(seed)
    for label, number in itertools.product(LABELS, range(30)):
        drawn(label, random, folder / label / f"{number}.jpg", most_blur * random.random() ** 2)
    return leafzoo.load_dataset(folder)


def drawn_model(work):
    (about := work / "about.toml").write_text(ABOUT)
    settings = {"trainable": "head", "views": 1, "epochs": 60, "learning_rate": 3e-3, "monitor": "loss"}
    trainer = leafzoo.Trainer("lesion_net", about=about, **settings)
    return trainer.fit(drawn_table(work / "train", 0, 4), drawn_table(work / "val", 1, 12))


def side_by_side(pictures, gap):
    step = pictures[0].width + gap
    row = Image.new("RGB", (len(pictures) * step - gap, pictures[0].height), "white")
    for number, picture in enumerate(pictures):
        row.paste(picture, (number * step, 0))
    return row


def screenshot(browser):
    return ImageOps.expand(Image.open(io.BytesIO(browser.get_screenshot_as_png())), 2, "#101a13")


def plotted(figure):
    figure.savefig(content := io.BytesIO(), dpi=100)
    return Image.open(content)


def app(model, work):
    def screen():
        page.run(
            "scrollTo(0, 0); document.activeElement.blur(); await new Promise(done => setTimeout(done, 500))"
        )
        return screenshot(browser)

    with static_host(build_app(model, work / "site")) as host, chromium() as browser:
        set_screen(browser, *PHONE)
        page = Page(browser, host.address)
        page.wait_for("offline-ready")
        screens = [screen()]
        random = np.random.default_rng(2)
        for condition, note in VISITS.items():
            page.choose(drawn(f"drawing/{condition}", random, work / "leaf.jpg"))
            page["note"].send_keys(note)
        screens.append(screen())
        page.open("list")
        return side_by_side([*screens, screen()], 24)


def survey(model, work):
    random = np.random.default_rng(3)
    for plot, counts in PLOTS.items():
        for number, label in enumerate(np.repeat(LABELS, counts), start=1):
            drawn(label, random, work / "farm" / plot / f"{number}.jpg", 14 * random.random() ** 3)
    answers = model.predict_iter(work / "farm")
    page = reports.report_predictions(
        answers, work / "survey.html", about=model.descriptions, explain=model.explain
    )
    with chromium() as browser:
        set_screen(browser, *LAPTOP)
        browser.execute_cdp_cmd("Emulation.setScrollbarsHidden", {"hidden": True})
        browser.get(page.as_uri())
        return screenshot(browser)


def evidence(work):
    model, random = leafzoo.load_pretrained("crops-vit"), np.random.default_rng(4)
    maps = [model.explain(drawn(label, random, work / "leaf.jpg")) for label in LABELS[1:]]
    return side_by_side([half.reduce(2) for one in maps for half in (one.photo, one.overlay())], 8)


def confusion(model, work):
    return plotted(reports.plot_confusion(leafzoo.evaluate(model, drawn_table(work / "test", 5, 20))))


def few_photos(results):
    figure = Figure((6, 3.6), layout="constrained")
    axes = figure.subplots()
    ticks = set()
    for side, (name, style, color) in CURVES.items():
        draws = defaultdict(list)
        for file in results.glob(f"sugarcane-*_{side}_[0-9].json"):
            photos = int(file.stem.split("_")[0].removeprefix("sugarcane-"))
            draws[photos].append(json.loads(file.read_bytes())["accuracy"])
        if counts := sorted(draws):
            axes.plot(counts, [np.mean(draws[count]) for count in counts], style, color=color, label=name)
            low, high = ([pick(draws[count]) for count in counts] for pick in (min, max))
            axes.fill_between(counts, low, high, color=color, alpha=0.15, linewidth=0)
            ticks.update(counts)
    if not ticks:
        raise SystemExit(f"{results} has no results for sugarcane")
    axes.set(xscale="log", xlabel="training photos a class", ylabel="accuracy")
    axes.set_xticks(sorted(ticks), map(str, sorted(ticks)))
    axes.xaxis.set_minor_locator(NullLocator())
    axes.yaxis.set_major_formatter(PercentFormatter(1, decimals=0))
    axes.spines[["top", "right"]].set_visible(False)
    figure.legend(frameon=False, loc="outside upper center", ncols=3)
    return plotted(figure)


def save(picture, path):
    """A palette keeps the repository small."""
    picture.convert("RGB").quantize(256, Image.Quantize.MEDIANCUT, kmeans=2).save(path, optimize=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("output", type=Path)
    parser.add_argument("--few-photos", type=Path, metavar="WORK")
    arguments = parser.parse_args()
    if arguments.few_photos:
        save(few_photos(arguments.few_photos), arguments.output / "few-photos.png")
        return
    with tempfile.TemporaryDirectory() as folder:
        save(evidence(Path(folder)), arguments.output / "evidence.png")
        model = drawn_model(Path(folder))
        for draw in (app, survey, confusion):
            save(draw(model, Path(folder)), arguments.output / f"{draw.__name__}.png")


if __name__ == "__main__":
    main()

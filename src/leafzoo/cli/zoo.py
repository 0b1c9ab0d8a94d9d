"""``leafzoo zoo``: the commands that keep the zoo."""

import json
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from leafzoo._utils.text import markdown_table
from leafzoo.cli import options
from leafzoo.errors import InputError, unknown_name
from leafzoo.zoo.catalog import DEFAULT_MODEL, WEIGHTS_DIR, ZOO, ZooModel
from leafzoo.zoo.tables import costs, overview, scores

if TYPE_CHECKING:
    from leafzoo.maintenance.release import Bench

app = typer.Typer(
    no_args_is_help=True, rich_markup_mode=None, help="Check the zoo's figures, or maintain it."
)
Data = Annotated[Path, typer.Argument(help="A folder with each dataset's folder, and not-leaves/cid22.")]
Names = Annotated[list[str] | None, typer.Argument(metavar="[NAME]...", help="Zoo models.  [default: all]")]
Notes = Annotated[list[str] | None, typer.Option("--note", help="A limit for its card. Repeat it.")]
Improvement = Annotated[str | None, typer.Option(help="How it improves on the recipe of its study.")]
Graph = Annotated[bool, typer.Option(help="Trace its graph too. If not, run `leafzoo zoo graph` later.")]


@app.command()
def check(
    data: Data,
    names: Names = None,
    engine: options.EngineOption = options.Engine.auto,
    device: options.Device = "auto",
) -> None:
    """Measure the models again, and fail if a figure differs from its card."""
    from leafzoo.maintenance import release

    bench, is_different = _bench(data, device, engine), False
    for model in _chosen(names):
        found = release.check(model, bench)
        print(*(f"{model.name}: {line}" for line in found or ["as stated"]), sep="\n", flush=True)
        is_different |= bool(found)
    raise typer.Exit(int(is_different))


@app.command()
def tables() -> None:
    """Print the tables of the README and the docs."""
    for table in (overview(), scores(), costs()):
        print(markdown_table(table.columns, table.rows, left=table.left), end="\n\n")
    figures = ZOO[DEFAULT_MODEL].config.figures
    if figures and figures.benchmark:
        print(markdown_table(figures.benchmark[0], figures.benchmark[1:], left=1))


@app.command()
def add(
    name: Annotated[str, typer.Argument(help="The model's name in the zoo.")],
    run: Annotated[Path, typer.Argument(help="The finished run of a shipped recipe.")],
    data: Data,
    description: Annotated[str, typer.Option(help="One line for `leafzoo list`.")],
    notes: Notes = None,
    improvement: Improvement = None,
    head_only: Annotated[
        bool, typer.Option("--head-only", help="Bundle only what differs from the publisher's backbone.")
    ] = False,
    engine: options.EngineOption = options.Engine.auto,
    device: options.Device = "auto",
    graph: Graph = True,
) -> None:
    """Measure a run and bundle it, in a clone of the repository."""
    from leafzoo.loading import write_graph
    from leafzoo.maintenance import release

    if not name.replace("-", "").isalnum():
        raise InputError(f'a zoo model\'s name has only letters, digits and "-", unlike "{name}".')
    model = release.add(
        WEIGHTS_DIR / name,
        run,
        _bench(data, device, engine),
        description,
        notes=notes or (),
        improvement=improvement or "",
        head_only=head_only,
    )
    if graph:
        write_graph(model)
    print(model.folder)


@app.command()
def refit(data: Data, names: Names = None, device: options.Device = "auto", graph: Graph = True) -> None:
    """Fit calibration and "unknown" anew from the stored splits, and measure again. No weight changes."""
    from leafzoo.maintenance import release

    _rewrite(release.refit, _bench(data, device), names, graph)


@app.command()
def measure(data: Data, names: Names = None, device: options.Device = "auto", graph: Graph = True) -> None:
    """Measure the models again, and put the figures on their cards. No answer changes."""
    from leafzoo.maintenance import release

    _rewrite(release.measure, _bench(data, device), names, graph)


@app.command("graph")
def graphs(names: Names = None) -> None:
    """Trace the models' ONNX graphs, with which even their first prediction needs no torch."""
    from leafzoo.loading import write_graph

    for model in _chosen(names):
        print(write_graph(model), flush=True)


@app.command()
def describe(
    name: Annotated[str, typer.Argument(help="A zoo model.")],
    notes: Notes = None,
    improvement: Improvement = None,
) -> None:
    """Replace the limits on a model's card, or how it improves on its study."""
    from leafzoo.maintenance import release

    changes = {"notes": notes, "improvement": improvement}
    release.update_card(
        _chosen([name])[0], **{key: text for key, text in changes.items() if text is not None}
    )


@app.command()
def benchmark(
    results: Annotated[
        Path, typer.Argument(exists=True, dir_okay=False, help="From benchmarks/field.py --json.")
    ],
) -> None:
    """Put the field benchmark's table on the cards of the models that it measured."""
    from leafzoo.maintenance import release

    try:
        stored = json.loads(results.read_bytes())
        table, names, is_trial = stored["table"], stored["table"][0][1:], bool(stored["most"])
    except (ValueError, LookupError, TypeError) as error:
        raise InputError(f'"{results}" was not written by benchmarks/field.py --json.') from error
    if is_trial:
        raise InputError("this benchmark was a trial on some of the photos. Run it without --most.")
    for model in _chosen(names):
        release.update_card(model, benchmark=table)
        print(model.folder)


@app.command()
def time(
    hardware: Annotated[str, typer.Argument(help="This machine, in words. Keep it idle.")],
    names: Names = None,
) -> None:
    """Time the models, and put the times on their cards."""
    from leafzoo.maintenance import release

    for name, taken in release.record_latencies(_chosen(names), hardware).items():
        print(f"{name}: {taken} ms")


@app.command()
def publish(
    owner: Annotated[str, typer.Argument(help="A namespace on the Hugging Face Hub.")],
    names: Names = None,
    replace: Annotated[bool, typer.Option("--replace", help="Replace what the repositories have.")] = False,
) -> None:
    """Push the models to public repositories, and make the catalog pull them from there."""
    from leafzoo.maintenance import release

    for model in _chosen(names):
        pin = release.publish(model, owner, replace_existing=replace).published
        assert pin is not None
        print(f"{model.name}: hf-hub:{pin.repository}@{pin.revision}", flush=True)


def _rewrite(
    change: Callable[[ZooModel, "Bench"], ZooModel], bench: "Bench", names: list[str] | None, graph: bool
) -> None:
    from leafzoo.loading import write_graph

    for model in _chosen(names):
        changed = change(model, bench)
        if graph:
            write_graph(changed)
        print(changed.folder, flush=True)


def _bench(data: Path, device: str, engine: options.Engine = options.Engine.auto) -> "Bench":
    from leafzoo.maintenance.copies import Copies
    from leafzoo.maintenance.release import Bench

    return Bench(Copies(data), engine.value, device)


def _chosen(names: list[str] | None) -> list[ZooModel]:
    for name in names or ():
        if name not in ZOO:
            raise unknown_name("pretrained model", name, ZOO, "`leafzoo list` shows all.")
    return [ZOO[name] for name in names or ZOO]

"""The table of commands, and how errors reach the terminal."""

import atexit
import gc
import importlib
import io
import logging
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated

import typer

from leafzoo._utils import log
from leafzoo._utils.files import reachable
from leafzoo.cli import zoo
from leafzoo.cli.about import about
from leafzoo.cli.audit import audit
from leafzoo.cli.compare import compare
from leafzoo.cli.demo import demo
from leafzoo.cli.download import download
from leafzoo.cli.evaluate import evaluate
from leafzoo.cli.explain import explain
from leafzoo.cli.export import export
from leafzoo.cli.extend import extend
from leafzoo.cli.listing import list_all
from leafzoo.cli.predict import predict
from leafzoo.cli.push import push
from leafzoo.cli.train import train
from leafzoo.cli.web import build_app, serve
from leafzoo.errors import InputError, LeafzooError, first_line, is_out_of_memory
from leafzoo.version import __version__

app = typer.Typer(
    no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False, rich_markup_mode=None
)
for command in (
    predict,
    about,
    train,
    extend,
    evaluate,
    compare,
    explain,
    export,
    push,
    audit,
    download,
    demo,
):
    app.command()(command)
app.command("app")(build_app)
app.command()(serve)
app.command("list")(list_all)
app.add_typer(zoo.app, name="zoo")


def _print_version(asked: bool) -> None:
    if asked:
        print(f"leafzoo {__version__}")
        raise typer.Exit


@app.callback()
def options(
    imports: Annotated[
        list[Path] | None,
        typer.Option(
            "--import", metavar="FILE", help="First run this Python file, which registers your architectures."
        ),
    ] = None,
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Print the version.")
    ] = False,
) -> None:
    """Name the crop, disease, pest or weed in a photo."""
    for file in imports or ():
        if not reachable(file).is_file():
            raise InputError(f'there is no Python file "{file}" to import.')
        sys.path.insert(0, str(file.absolute().parent))
        importlib.import_module(file.stem)


@contextmanager
def printing_log() -> Iterator[None]:
    """Print the library's messages to stderr."""
    handler, level = _StderrHandler(), log.LOGGER.level
    log.LOGGER.addHandler(handler)
    log.LOGGER.setLevel(logging.INFO)
    try:
        yield
    finally:
        log.LOGGER.removeHandler(handler)
        log.LOGGER.setLevel(level)


class _StderrHandler(logging.Handler):
    """It looks stderr up for each line, because a progress bar replaces it to keep lines above itself."""

    def emit(self, record: logging.LogRecord) -> None:
        print(record.getMessage(), file=sys.stderr, flush=True)


@printing_log()
def main() -> None:
    # torch and timm make a million objects as they load, and searching those for cycles takes seconds.
    gc.set_threshold(50_000)
    atexit.register(_skip_last_collection)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        status = app(prog_name="leafzoo", standalone_mode=False)
    except LeafzooError as error:
        status = _fail(str(error))
    except OSError as error:
        status = _fail(f'{error.strerror}: "{error.filename}".' if error.filename else first_line(error))
    except typer.Abort:
        status = 130
    except Exception as error:
        if hasattr(error, "format_message"):  # Typer's usage errors have no public base class.
            status = _usage_error(error.format_message())
        elif is_out_of_memory(error):
            status = _fail("there is not enough memory. Close other programs, or use a smaller model.")
        else:
            raise
    sys.exit(status)


def _skip_last_collection() -> None:
    if "triton" not in sys.modules:  # It would list each of its uncollected objects as a leak.
        gc.freeze()


def _usage_error(message: str) -> int:
    if message.startswith("Usage:"):  # The help, for a command that was given no arguments.
        print(message)
        return 2
    return _fail(message, 2)


def _fail(message: str, status: int = 1) -> int:
    first, *rest = message.split("\n")
    log.info(f"Error: {first}")
    for line in rest:  # Indented, so that a line break in a file's name cannot pass for a new message.
        log.info(f"  {line}")
    return status

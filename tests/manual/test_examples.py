"""Runs the examples in every docstring, in the README and in the manual."""

import contextlib
import doctest
import io
import re
import shlex
import sys
from importlib import import_module
from pathlib import Path

import pytest

import clusterval
from clusterval._cli import main
from clusterval.exceptions import MissingExtraError

ROOT = Path(__file__).resolve().parents[2]
PACKAGE = Path(clusterval.__file__).parent
OPTIONAL = {"dask", "distributed", "matplotlib", "pandas", "polars", "pyarrow", "sklearn", "zarr"}
OPTIONAL |= {"anndata", "joblib", "networkx", "threadpoolctl"}
# A block of code, and the block after it if that shows what it prints.
BLOCK = re.compile(r"```(?:python|pycon)\n(.*?)```(?:\s*```text\n(.*?)```)?", re.S)
# A command, and what it prints.
COMMAND = re.compile(r"```console\n\$ clusterval (.*?)\n(.*?)```", re.S)


def modules_with_examples():
    for source in sorted(PACKAGE.rglob("*.py")):
        if ">>>" in source.read_text(encoding="utf-8"):
            parts = source.relative_to(PACKAGE.parent).with_suffix("").parts
            yield ".".join(parts).removesuffix(".__init__")


def pages_with_examples():
    """The tutorial is left to test_tutorial.py, which also checks what it finds."""
    for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]:
        if BLOCK.search(page.read_text(encoding="utf-8")) and page.name != "tutorial.md":
            yield page


@contextlib.contextmanager
def as_a_reader(folder):
    """Work in `folder`, with no screen. Skips the test if it needs a package that is absent."""
    with contextlib.suppress(ImportError):
        import_module("matplotlib").use("Agg")
    try:
        with contextlib.chdir(folder):
            yield
    except (MissingExtraError, ModuleNotFoundError) as error:
        missing = error.__cause__ if isinstance(error, MissingExtraError) else error
        if missing.name.partition(".")[0] in OPTIONAL:
            pytest.importorskip(missing.name)
        raise
    finally:
        if pyplot := sys.modules.get("matplotlib.pyplot"):
            pyplot.close("all")


def run_session(session):
    """Run a doctest, and let its exceptions through as they are."""
    flags = doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE
    try:
        doctest.DebugRunner(verbose=False, optionflags=flags).run(session, clear_globs=False)
    except doctest.UnexpectedException as failure:
        raise failure.exc_info[1] from failure.exc_info[1].__cause__
    except doctest.DocTestFailure as failure:
        example = failure.example
        pytest.fail(f"{session.name}: {example.source}shows\n{example.want}gives\n{failure.got}")


def run_page(page, folder):
    """Run a page's blocks in order. Return the variables, and what each block printed and shows."""
    variables, outputs = {"__name__": "__main__"}, []
    with as_a_reader(folder):
        for code, shown in BLOCK.findall(page.read_text(encoding="utf-8")):
            if code.startswith(">>>"):
                session = doctest.DocTestParser().get_doctest(code, variables, page.name, None, 0)
                run_session(session)
                variables = session.globs
            else:
                with contextlib.redirect_stdout(io.StringIO()) as printed:
                    exec(code, variables)
                outputs.append((printed.getvalue(), shown))
    return variables, outputs


@pytest.mark.parametrize("name", list(modules_with_examples()))
def test_docstrings(name, tmp_path):
    with as_a_reader(tmp_path):
        sessions = [s for s in doctest.DocTestFinder().find(import_module(name)) if s.examples]
        assert sessions
        for session in sessions:
            run_session(session)


@pytest.mark.parametrize("page", list(pages_with_examples()), ids=lambda page: page.name)
def test_pages(page, tmp_path, capsys):
    for printed, shown in run_page(page, tmp_path)[1]:
        assert not shown or printed.split() == shown.split()
    with as_a_reader(tmp_path):
        for arguments, shown in COMMAND.findall(page.read_text(encoding="utf-8")):
            pytest.importorskip("pyarrow")
            capsys.readouterr()
            main(shlex.split(arguments))
            printed = capsys.readouterr()
            assert (printed.err + printed.out).split() == shown.split()

"""The installed command, run as a process: every format, the exit statuses and the pipes."""

import gzip
import json
import os
import shutil
import signal
import subprocess
import sys
import sysconfig

import numpy as np
import pytest
from scipy import sparse

import clusterval as cv

LABELS = np.arange(60) % 3
X = np.random.default_rng(0).normal(size=(60, 3)) + 9 * np.eye(3)[LABELS]
SCORES = cv.evaluate(X, LABELS).scores
COMMAND = shutil.which("clusterval", path=sysconfig.get_path("scripts")) or "clusterval"

posix_only = pytest.mark.skipif(os.name != "posix", reason="needs POSIX pipes and signals")


@pytest.fixture(autouse=True)
def _folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    np.save("X.npy", X)
    np.save("labels.npy", LABELS)


def run(*arguments, **options):
    return subprocess.run([COMMAND, *arguments], capture_output=True, **options)


def delimited(sep):
    rows = [["x", "y", "z", "group"], *([*row, k] for row, k in zip(X, LABELS, strict=True))]
    return "".join(sep.join(map(str, row)) + "\n" for row in rows).encode()


@pytest.mark.parametrize("name", ["a.csv", "a.tsv", "a.csv.gz", "a.tsv.gz", "-"])
def test_text_formats(name, tmp_path):
    pytest.importorskip("pyarrow")
    text = delimited("\t" if "tsv" in name else ",")
    if name != "-":
        (tmp_path / name).write_bytes(gzip.compress(text) if name.endswith("gz") else text)
    done = run("score", name, "--labels", "group", "--json", input=text * (name == "-"))
    assert (done.returncode, done.stderr) == (0, b"")
    assert json.loads(done.stdout)["scores"] == SCORES


def test_parquet():
    pa, parquet = pytest.importorskip("pyarrow"), pytest.importorskip("pyarrow.parquet")
    parquet.write_table(pa.table([*X.T, LABELS], ["x", "y", "z", "group"]), "a.parquet")
    done = run("score", "a.parquet", "--labels", "group", "--json")
    assert json.loads(done.stdout)["scores"] == SCORES


def test_npy_through_python_m():
    arguments = ["-m", "clusterval", "score", "X.npy", "--labels", "labels.npy", "--json"]
    done = subprocess.run([sys.executable, *arguments], capture_output=True, check=True)
    assert json.loads(done.stdout)["scores"] == SCORES


def test_sparse_npz():
    sparse.save_npz("X.npz", sparse.coo_matrix(X))
    done = run("score", "X.npz", "--labels", "labels.npy", "--json")
    assert json.loads(done.stdout)["scores"] == pytest.approx(SCORES, rel=1e-10)


def test_help_has_examples_and_loads_no_slow_package():
    done = run("--help", env=os.environ | {"PYTHONPROFILEIMPORTTIME": "1"}, text=True)
    assert done.returncode == 0
    assert "clusterval choose-k data.csv --k 1-12" in done.stdout
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "clusterval._cli" in imported
    assert not imported & {"pyarrow", "scipy", "sklearn", "matplotlib", "pandas", "tqdm"}


def test_bad_input_is_one_line_and_status_2():
    done = run("score", "absent.npy", "--labels", "labels.npy", text=True)
    assert (done.returncode, done.stdout) == (2, "")
    assert done.stderr == "clusterval: error: absent.npy: No such file or directory\n"


def test_only_tables_need_the_extra(tmp_path):
    (tmp_path / "a.csv").write_bytes(delimited(","))
    (tmp_path / "pyarrow.py").write_text("raise ModuleNotFoundError(name='pyarrow')")
    without = os.environ | {"PYTHONPATH": os.pathsep.join([str(tmp_path), *sys.path])}
    assert run("score", "X.npy", "--labels", "labels.npy", env=without).returncode == 0
    done = run("score", "a.csv", "--labels", "group", env=without, text=True)
    assert (done.returncode, done.stderr.count("\n")) == (2, 1)
    assert "'cli' extra: pip install \"pyarrow>=" in done.stderr


def test_labels_that_the_terminal_cannot_show_are_escaped():
    np.save("names.npy", np.array(["é", "\x1b[2J", "c"])[LABELS])
    plain = os.environ | {"PYTHONIOENCODING": "ascii"}
    done = run("score", "X.npy", "--labels", "names.npy", env=plain)
    assert done.returncode == 0
    assert rb"\xe9" in done.stdout
    assert rb"\x1b[2J" in done.stdout


@posix_only
def test_closed_pipe_is_quiet():
    reader, writer = os.pipe()
    os.close(reader)
    command = [COMMAND, "score", "X.npy", "--labels", "labels.npy"]
    done = subprocess.run(command, stdout=writer, stderr=subprocess.PIPE)
    os.close(writer)
    assert (done.returncode, done.stderr) == (141, b"")


@posix_only
def test_ctrl_c_gives_130_and_no_output_file():
    pytest.importorskip("pyarrow")
    os.mkfifo("slow.csv")
    with subprocess.Popen(
        [COMMAND, "score", "slow.csv", "--labels", "group", "--samples", "points.csv"],
        stderr=subprocess.PIPE,
        # A test run in the background inherits an ignored SIGINT.
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        with open("slow.csv", "wb"):  # Returns once the command has opened it too.
            process.send_signal(signal.SIGINT)
        _, errors = process.communicate(timeout=60)
    assert (process.returncode, errors) == (130, b"clusterval: interrupted\n")
    assert sorted(os.listdir()) == ["X.npy", "labels.npy", "slow.csv"]

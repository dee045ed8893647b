"""A small data set, ways to write it, and the command called in-process."""

import json
import shlex
from pathlib import Path

import numpy as np
import pytest

import clusterval as cv
from clusterval._cli import main

N = 30
LABELS = np.arange(N) % 3
X = (np.random.default_rng(0).normal(size=(N, 3)) + 9 * np.eye(3)[LABELS]).round(4)
SCORES = cv.evaluate(X, LABELS).scores
NOISY = np.where(np.arange(N) % 7 == 0, -1, LABELS)
COLUMNS = {"x": X[:, 0], "y": X[:, 1], "z": X[:, 2], "group": LABELS}
SCORE = "score a.csv --labels group"


def table(**columns):
    """The clean CSV, with some columns added, replaced or, by None, removed."""
    columns = {name: cells for name, cells in (COLUMNS | columns).items() if cells is not None}
    rows = [columns, *zip(*columns.values(), strict=True)]
    return "".join(",".join(map(str, row)) + "\n" for row in rows)


def edited(text, line, new):
    lines = text.splitlines()
    lines[line - 1] = new.format(lines[line - 1])
    return "\n".join(lines) + "\n"


def indexed(text, first, name="{}"):
    header, *rows = text.splitlines()
    return "\n".join([first + header, *(f"{name.format(i)},{row}" for i, row in enumerate(rows))])


def save(text, name="a.csv"):
    Path(name).write_bytes(text if isinstance(text, bytes) else text.encode())


CLEAN = table()
BODY = CLEAN.partition("\n")[2]
SEMICOLONS = CLEAN.replace(",", ";")


class Command:
    def __init__(self, capsys):
        self.capsys = capsys

    def text(self, line):
        status = main(shlex.split(line))
        out, self.errors = self.capsys.readouterr()
        assert status == 0, self.errors
        return out

    def json(self, line):
        return json.loads(self.text(f"{line} --json"), parse_constant=pytest.fail)

    def error(self, line):
        status = main(shlex.split(line))
        out, errors = self.capsys.readouterr()
        assert (status, out) == (2, "")
        assert errors.count("\n") == 1
        return errors


def lines(values):
    return "".join(f"{value}\n" for value in values)


def in_a_new_folder(tmp_path, monkeypatch, capsys):
    """The command, with the clean data at hand as a.csv, X.npy and labels.npy."""
    monkeypatch.chdir(tmp_path)
    save(CLEAN)
    np.save("X.npy", X)
    np.save("labels.npy", LABELS)
    return Command(capsys)

import logging
import sys
from types import SimpleNamespace

import pytest

import whatwhere as ww
from whatwhere import cli


@pytest.fixture
def command(monkeypatch, capsys):
    """Runs `whatwhere` in this process, as the console script does."""

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["whatwhere", *map(str, arguments)])
        capsys.readouterr()
        with pytest.raises(SystemExit) as stop:
            cli.main()
        out, err = capsys.readouterr()
        return SimpleNamespace(status=stop.value.code or 0, out=out, err=err)

    return run


@pytest.fixture(scope="session")
def labelled_rooms(tmp_path_factory):
    folder = tmp_path_factory.mktemp("rooms")
    ww.simulate_rooms(folder, count=4, seed=1)
    return folder


@pytest.fixture(scope="session")
def narrow():
    """Command-line settings that shrink a published preset."""
    settings = (
        "points=1500 centres=128,64,32,16 widths=8,8,16,16 embedding=8 seed_width=16 proposals=16 batch=2"
    )
    return [word for setting in settings.split() for word in ("--set", setting)]


@pytest.fixture
def notes(caplog, monkeypatch):
    """What the library logs. The command, once run, keeps that from pytest."""
    monkeypatch.setattr(logging.getLogger("whatwhere"), "propagate", True)
    return caplog

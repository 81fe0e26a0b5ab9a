import json
from pathlib import Path
from shlex import split
from types import SimpleNamespace

import pytest

from ratedist.cli.main import main


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    """Run a command line in an empty folder, with ``table`` saved as in.csv."""
    monkeypatch.chdir(tmp_path)

    def run(line, table=None, code=0):
        if table is not None:
            Path("in.csv").write_text(table, encoding="utf-8")
        returned = main(split(line))
        out, err = capsys.readouterr()
        assert returned == code, err
        return json.loads(out) if "--json" in line and out else SimpleNamespace(out=out, err=err)

    return run

import json
import os
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

os.environ.setdefault("MPLBACKEND", "Agg")

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    max_examples=25,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")

OUTSIDE = Path(__file__).resolve().parents[2] / "shared"


def outside(name):
    if not (OUTSIDE / name).exists():
        pytest.skip(f"needs {name}, which is not distributed with the project")
    return OUTSIDE / name


@pytest.fixture(scope="session")
def data():
    """The folder of public data sets."""
    return outside("data")


@pytest.fixture(scope="session")
def reference():
    """Values computed independently at 30 digits, in nats."""
    return json.loads(outside("reference.json").read_text(encoding="utf-8"))

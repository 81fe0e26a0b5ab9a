"""Bits and nats. Everything is computed in nats and converted at the public edge."""

import math

from ratedist.support.arguments import as_choice

_NATS_PER_UNIT = {"bits": math.log(2), "nats": 1.0}


def nats_per(unit: str) -> float:
    """Multiply by this to turn ``unit`` into nats; divide to turn nats into ``unit``."""
    return _NATS_PER_UNIT[as_choice(unit, "unit", _NATS_PER_UNIT)]

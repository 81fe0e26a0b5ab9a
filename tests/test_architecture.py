"""Solvers only propose: whatever they hand over, the certificate reports an honest gap."""

import ast
from pathlib import Path

import ratedist as rd

PACKAGE = Path(rd.__file__).parent
PROVEN_FIELDS = {"law", "beta", "rate", "distortion", "objective", "gap", "certificate"}


def makes_a_claim(call):
    return bool(names(call) & {"Code", "with_gap", "with_point"} or replaced(call) & PROVEN_FIELDS)


def states_a_rate(call):
    is_bare_code = ast.unparse(call.func) == "Code"  # `Code.at` takes a point as it is
    makes_a_point = is_bare_code or names(call) & {"OperatingPoint", "Evaluation"}
    return bool(makes_a_point or replaced(call) & {"rate", "distortion", "objective"})


def names(call):
    parts = ast.unparse(call.func).split(".")
    return {parts[0], parts[-1]}


def replaced(call):
    return {keyword.arg for keyword in call.keywords} if "replace" in names(call) else set()


def packages_where(holds):
    return {
        path.parent.name
        for path in PACKAGE.rglob("*.py")
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8")))
        if isinstance(node, ast.Call) and holds(node)
    }


def test_only_the_certificate_makes_a_code_or_changes_what_it_claims():
    assert packages_where(makes_a_claim) == {"certificate"}


def test_only_the_core_gives_a_code_its_rate_distortion_and_objective():
    assert packages_where(states_a_rate) == {"core"}

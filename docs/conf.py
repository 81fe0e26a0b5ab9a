"""Build with ``sphinx-build -W docs docs/_build/html``. No network is needed."""

import ratedist

project = "ratedist"
author = "The ratedist developers"
copyright = author
release = ratedist.__version__

extensions = [
    "myst_parser",
    "sphinx.ext.autodoc",
    "sphinx.ext.napoleon",
    "sphinx_gallery.gen_gallery",
]
exclude_patterns = ["_build"]
html_theme = "furo"
html_title = f"ratedist {release}"

myst_heading_anchors = 3
autodoc_default_options = {"members": True, "member-order": "groupwise"}
autodoc_typehints = "none"  # the docstrings give types and shapes
napoleon_google_docstring = False
napoleon_use_ivar = True

sphinx_gallery_conf = {
    "examples_dirs": "../experiments/gallery",
    "gallery_dirs": "gallery",
    "ignore_pattern": r"build\.py",
    "within_subsection_order": "FileNameSortKey",
    "abort_on_example_error": True,
    "download_all_examples": False,
    "write_computation_times": False,
    "min_reported_time": 3600,
}

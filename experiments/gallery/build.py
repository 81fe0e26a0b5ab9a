"""Save the figure of every gallery script: ``python experiments/gallery/build.py [FOLDER]``."""

import argparse
import runpy
from pathlib import Path

import matplotlib.pyplot as plt


def main() -> None:
    parser = argparse.ArgumentParser(description="Redraw the gallery.")
    parser.add_argument("folder", nargs="?", type=Path, default=Path("build/gallery"))
    folder = parser.parse_args().folder
    folder.mkdir(parents=True, exist_ok=True)
    plt.switch_backend("agg")
    plt.show = lambda: None  # the scripts end by showing their figure; here it is saved instead
    for script in sorted(Path(__file__).parent.glob("plot_*.py")):
        runpy.run_path(str(script), run_name="__main__")
        image = folder / f"{script.stem.removeprefix('plot_')}.png"
        plt.savefig(image, dpi=130)
        plt.close("all")
        print(image)


if __name__ == "__main__":
    main()

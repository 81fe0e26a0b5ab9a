"""``python -m ratedist`` runs the command line."""

import sys

from ratedist.cli.main import main

if __name__ == "__main__":
    sys.exit(main())

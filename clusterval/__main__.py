"""`python -m clusterval` is the `clusterval` command."""

import sys

from clusterval._cli import main

if __name__ == "__main__":
    sys.exit(main())

"""`python -m mxlite` is the `mxlite` command."""

import sys

from ._cli import main

if __name__ == "__main__":
    sys.exit(main())

"""`python -m gradsmith` is the `gradsmith` command."""

import sys

from ._command import main

if __name__ == "__main__":
    sys.exit(main())

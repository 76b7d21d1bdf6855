"""``python -m convcode`` is the ``convcode`` command."""

import sys

from convcode.cli.app import main

if __name__ == "__main__":
    sys.exit(main())

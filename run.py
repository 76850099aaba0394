"""`python run.py ARGS` is `warden run ARGS`."""

import sys

from warden.cli.main import main

if __name__ == "__main__":
    main(["run", *sys.argv[1:]])

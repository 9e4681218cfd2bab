"""`python -m phyip.benchmarks.gpu`, which works from a clone that is not installed."""

import sys

from phyip.benchmarks.gpu.record import main

if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))

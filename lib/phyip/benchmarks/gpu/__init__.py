"""The GPU check: one command, nine minutes at most, and one record. Without a GPU it runs at small sizes."""

from phyip.benchmarks.gpu.record import main

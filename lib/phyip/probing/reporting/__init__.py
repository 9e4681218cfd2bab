"""An audit's report, with its tables and its figure."""

"""The bound on a linear probe's error: its terms, a pendulum on which all are known, and the experiments."""

"""Orbital mechanics: the generator, the transformer, and the experiments on both."""

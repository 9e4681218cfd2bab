import numpy as np
import pytest

from phyip.plant import train


@pytest.fixture(scope="session")
def training():
    return train(seed=1)


@pytest.fixture
def rng():
    return np.random.default_rng(0)

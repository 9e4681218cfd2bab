"""CHGNet's forces in silicon. It needs `pip install chgnet`. For a hard negative, `skew` scales one force along x."""

import numpy as np
from chgnet.model import CHGNet
from pymatgen.core import Structure

from phyip import audited, checks, examine

CREDIT = "Deng et al. 2023, in their package chgnet. Modified BSD, © The Regents of the University of California."
REST = 5.431 / 4 * np.array([[0, 2, 2], [2, 0, 2], [2, 2, 0], [0, 0, 0], [1, 1, 1]])  # the cell and two atoms, in Å
TURN = np.array([[0.6, -0.8, 0], [0.48, 0.36, -0.8], [0.64, 0.48, 0.6]])  # a rotation, but no symmetry of the crystal
MOVES = np.eye(15)[12:].reshape(3, 5, 3)  # of the second atom, along each axis


def row(skew=1.0, seed=0):
    def predict(states, key):  # "e" is the energy for each atom, and "f" the forces
        crystals = [Structure(x[:3], ["Si", "Si"], x[3:], coords_are_cartesian=True) for x in states]
        return np.array([each[key] for each in model.predict_structure(crystals, task="ef")])

    model = CHGNet.load(model_name="0.3.0")
    states = REST + np.tensordot(np.random.default_rng(seed).normal(0, 0.02, (40, 3)), MOVES, 1)
    slope = np.transpose([predict(states + h, "e") - predict(states - h, "e") for h in 0.002 * MOVES]) / 0.002
    asked = {
        "rotation": checks.Symmetric(lambda x: x @ TURN, lambda forces: forces @ TURN),
        "energy's gradient": checks.Satisfies(lambda x, forces: forces[:, 1] + slope),
        "action and reaction": checks.Satisfies(lambda x, forces: forces.sum(1)),
    }
    exam = examine(lambda x: predict(x, "f") * [[1, 1, 1], [skew, 1, 1]], states, asked)
    name = "CHGNet 0.3.0" if skew == 1 else f"our skewed copy of CHGNet, × {skew}"
    return audited.Row.of(exam, name, "silicon", credit=CREDIT, weights=model)

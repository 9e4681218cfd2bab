"""Every claim that the book tests, with the published figure and the rule for its verdict.

A rule asks for the direction and rough size of the published effect, since small models cannot be
expected to match its digits. Rules are fixed before their experiment runs.
"""

from dataclasses import replace

from phyip.runs.old_claims.gates import FLUID_GATE, FORECAST_GATE, ORBIT_GATE, PLANT_GATE, POOR_FLUID_GATE
from phyip.runs.old_claims.verdicts import Check, Claim, Gate


def _above(quantity: str, threshold: float = 0) -> Check:
    return Check(quantity, ">", threshold)


def _below(quantity: str, threshold: float = 0) -> Check:
    return Check(quantity, "<", threshold)


def _claim(id: str, claim: str, paper: str, *checks: Check) -> Claim:
    return Claim(id, claim, paper, checks)


def _gated(gate: Gate, claims: tuple[Claim, ...], but: tuple[str, ...] = ()) -> tuple[Claim, ...]:
    return tuple(claim if claim.id in but else replace(claim, gate=gate) for claim in claims)


_BOUND = (
    _claim(
        "B1",
        "A linear probe's error obeys the published bound",
        "Eq. 4 and App. B, a derivation",
        _below("largest error / published bound, affine decoder", 1),
        _below("largest error / published bound, nonlinear decoder", 1),
    ),
    _claim(
        "B2",
        "Probe error rises with model error and curvature, and a time-dependent probe avoids the curvature term",
        "§2.1, an argument",
        _above("rise of error with ε"),
        _above("rise of error with K"),
        _below("time-dependent / fixed probe error, trajectories in phase", 0.5),
        _below("time-dependent / fixed probe error, random phases", 0.5),
    ),
)

# The orbital verdicts are given on the tokenised models, since those are the paper's kind.
_ORBITS = (
    _claim(
        "O1",
        "A linear probe on the frozen model recovers the force out of distribution",
        "ρ 0.91, MAPE 24.5%",
        _above("probe ρ", 0.85),
        _below("probe MAPE", 35),
    ),
    _claim(
        "O2",
        "A linear probe on the raw inputs does not recover the force",
        "ρ 0.45, MAPE 65.2%",
        _below("raw-input ρ", 0.6),
        _above("raw-input MAPE", 50),
    ),
    _claim(
        "O3",
        "A probe with its own weights at each time step is better",
        "ρ 0.96, MAPE 12.1%",
        _above("time-dependent ρ − probe ρ"),
        _below("time-dependent MAPE − probe MAPE"),
    ),
    _claim(
        "O4",
        "An MLP probe gains little over the linear one",
        "ρ 0.88, MAPE 22.5%",
        _below("MLP ρ − probe ρ", 0.05),
        _above("MLP MAPE / probe MAPE", 0.8),
    ),
    _claim(
        "O5",
        "Fine-tuning the last layer is worse than probing",
        "ρ 0.65, MAPE 45.3%",
        _below("last-layer ρ − probe ρ"),
        _above("last-layer MAPE − probe MAPE"),
    ),
    _claim(
        "O6",
        "Fine-tuning the whole model collapses",
        "ρ 0.05, MAPE 81.5%",
        _below("fine-tuned ρ − probe ρ"),
        _below("fine-tuned ρ", 0.4),
    ),
    _claim(
        "O7",
        "The force becomes more linearly readable with depth",
        "best at block 9 of 12",
        _above("best late-block ρ − first-block ρ"),
        _below("MLP's lead, late block − first block"),
    ),
    _claim(
        "O8",
        "Fine-tuning changes the deep blocks' weights most",
        "below 0.02 in blocks 0-4, above 0.10 in 5-10",
        _above("weight change, deep half / shallow half", 2),
    ),
    _claim(
        "O9",
        "Fine-tuning leaves early representations and moves deep ones",
        "CKA near 1 early, below 0.2 deep",
        _above("first-block CKA", 0.9),
        _below("last-block CKA", 0.5),
    ),
    _claim(
        "O10",
        "Fine-tuning erases speed and radius, and spares mass",
        "Δρ about −0.15",
        _below("Δρ speed", -0.05),
        _below("Δρ radius", -0.05),
        _above("Δρ mass", -0.05),
    ),
    _claim(
        "O11",
        "The force's gradient across the PaCMAP picture is lost",
        "ρ from 0.94 to −0.03",
        _above("map ρ before", 0.7),
        _below("map ρ after − before", -0.3),
    ),
    _claim(
        "O12",
        "Narrow fine-tuning data causes the damage",
        "a single star mass",
        _above("fine-tuned ρ, broad − narrow labels", 0.05),
    ),
    _claim(
        "O13",
        "A formula fitted to the probe has a 1/r² term, and one fitted to the fine-tuned model has none",
        "0.1/r² plus a residual",
        _above("share of probe formulas with a 1/r² term", 0.5),
        _below("share of fine-tuned formulas with a 1/r² term", 0.5),
    ),
    _claim(
        "S1",
        "On the real planets the probe holds and fine-tuning fails",
        "ρ above 0.85 against about 0; Jupiter −0.9",
        _above("probe ρ", 0.85),
        _below("fine-tuned ρ", 0.4),
    ),
    _claim(
        "S2",
        "Venus and Uranus are the probe's outliers",
        "Venus ρ 0.4; Uranus MAPE 70%",
        _below("Venus ρ − lowest other ρ"),
        _above("Uranus MAPE − highest other MAPE"),
    ),
)

# F1 to F4 and F7 rest on UNetConvNext in their flows, F5 on all of the blast's backbones, and F6 on all.
_FLUIDS = (
    _claim(
        "F1",
        "In the mixing layer a probe recovers the internal energy",
        "ConvNext ρ 0.83, MAPE 36.9%, ε 0.20",
        _above("probe ρ", 0.75),
        _below("probe MAPE", 45),
    ),
    _claim(
        "F2",
        "The mixing layer's formula is the ideal-gas law",
        "E ≈ 1.48 P",
        _below("formula's relative gap to 1.5 P", 0.1),
    ),
    _claim(
        "F3",
        "In the convective envelope a probe recovers the internal energy",
        "ConvNext ρ 0.91, MAPE 18.2%, ε 0.02",
        _above("probe ρ", 0.85),
        _below("probe MAPE", 25),
    ),
    _claim(
        "F4",
        "The envelope's formula gains a kinetic term",
        "E ≈ 1.45 P + 0.42 ρ v_r²",
        _above("share of formulas with a kinetic term", 0.5),
    ),
    _claim(
        "F5",
        "In the supernova the probe fails while fine-tuning looks competent",
        "ρ at most 0.21 against 0.71",
        _below("best probe ρ", 0.4),
        _above("fine-tuned ρ", 0.6),
    ),
    _claim(
        "F6",
        "Architectures with a lower forecast error are easier to probe",
        "Table 1",
        _below("rank correlation of ε and probe ρ"),
    ),
    _claim(
        "F7",
        "On a good backbone no invasive method beats the probe",
        "Table 1, rows iii-v",
        _below("best invasive ρ − probe ρ", 0.02),
    ),
)

# A gated claim rests on both trained stages of every seed.
_PLANT = (
    _claim(
        "R1",
        "Post-training lowers the one-step error in position and in velocity",
        "MSE from 0.00243 to 0.00163",
        _below("change in position MSE"),
        _below("change in velocity MSE"),
    ),
    _claim(
        "R2", "Post-training lowers the energy error", "MAE from 0.03212 to 0.02478", _below("change in energy MAE")
    ),
    _claim(
        "R3",
        "The model never violates the axiom",
        "rate 0; gap from 5.33e-17 to 5.79e-17",
        _below("violation rate", 0.001),
        _below("mean gap", 1e-12),
    ),
    _claim(
        "R4",
        "Post-training removes imagined collisions with the horizon",
        "from 4/40 to 0/40",
        _below("change in imagined collision rate"),
        _below("post-trained imagined collision rate", 0.025),
    ),
    _claim(
        "R5",
        "Post-training improves the reach task",
        "from 10/12 to 11/12; best distance from 0.199 to 0.165",
        _above("change in reach success"),
        _below("change in best distance"),
    ),
    _claim(
        "R6",
        "The other three tasks are solved already, with no cataclysm",
        "8/8 each; overall from 34/36 to 35/36",
        _above("pretrained near-miss success", 0.9),
        _above("pretrained home success", 0.9),
        _above("pretrained invert-and-home success", 0.9),
        _below("share of episodes with a cataclysm", 0.03),
    ),
    _claim(
        "R7",
        "The model is tiny and trains in seconds",
        "1,476 parameters; 1.54 s",
        _below("parameters", 1477),
        _below("training seconds", 5),
    ),
)

_LIU = _claim(
    "L1",
    "A short context makes a transformer Newtonian, and a long one Keplerian",
    "Liu et al.: a probe's R² for the force is 1.00 at a context of 2, and 0.96 at 100",
    _above("force R², shortest context", 0.99),
    _above("force R², shortest − longest context"),
    _above("ellipse R², longest − shortest context"),
)
_VAFA = _claim(
    "L2",
    "A model that forecasts orbits well has little inductive bias toward Newton's state",
    "Vafa et al.: fine-tuned on functions of the state, it extrapolates unlike an oracle",
    _below("fine-tuned alignment", 0.8),
    _below("fine-tuned alignment − the oracle's"),
)

_OURS = (
    Claim("X1", "How often is the audit right about models whose content is known?"),
    Claim("X2", "Does the orbital probe beat an untrained model, lagged inputs and wrong laws?"),
    Claim("X3", "With equal numbers of labels, does the method or the data decide the result?"),
    Claim("X4", "Can a fresh probe still find the force in the fine-tuned model?"),
    Claim("X5", "Does the probe's exponent follow the law of the world that the model saw?"),
    Claim("X6", "Does the forecast suffer more without the probed direction than without a random one?"),
    Claim("X7", "Can fine-tuning be made to spare what the probe reads?"),
    Claim("X8", "On nonlinear targets, does the fluid probe beat a constant and three other controls?"),
    Claim("X9", "Over 20 seeds, which ingredients of the plant's model matter?"),
    Claim("X10", "Can a probe see the prior that was built into the plant's model?"),
    Claim("X11", "How often does the audit name the right law among close rivals, and how close can they be?"),
    Claim("X12", "What force does a backbone's own forecast imply, in and out of distribution?"),
    Claim("X13", "Shown another world's orbits, does a model keep its own law?"),
    Claim("X14", "For which contexts, noise levels and encodings does a model hold the law?"),
    Claim("X15", "On a model shown to hold the law, which rungs of the evidence does fine-tuning break?"),
    Claim("X16", "Do pretrained time-series models hold physical quantities, and how does that change with size?"),
    Claim("X17", "Does fine-tuning erase physical quantities from a model that we did not train?"),
    Claim("X18", "Can the audit tell under which cooling law a fluid model was trained?"),
    Claim("X19", "Do the fluid backbones hold the cooling, work, flux and change of energy in each patch?"),
)

GROUPS: dict[str, tuple[Claim, ...]] = {
    "Paper 1: the probe bound": _BOUND,
    "Paper 1: orbits": _gated(ORBIT_GATE, _ORBITS),
    "Paper 1: fluids": tuple(replace(c, gate=POOR_FLUID_GATE if c.id == "F5" else FLUID_GATE) for c in _FLUIDS),
    # R3 holds for any finite prediction, and R7 counts weights and seconds. Neither depends on what was learned.
    "Paper 2: the plant": _gated(PLANT_GATE, _PLANT, but=("R3", "R7")),
    "Neighbouring papers": (replace(_LIU, gate=FORECAST_GATE), replace(_VAFA, gate=ORBIT_GATE)),
    "Our own questions": _OURS,
}
CLAIMS: dict[str, Claim] = {claim.id: claim for group in GROUPS.values() for claim in group}

"""What a study's backbones must show before a verdict may rest on them.

A gate asks the model's own forecast, and never a probe, so passing it cannot favour a claim.
"""

from phyip.runs.old_claims.verdicts import Check, Gate

# Noise on the inputs makes the best forecast shrink, so no model that is trained with it could pass the gate below.
FORECAST_GATE = Gate((Check("forecast error / that of constant velocity", "<", 1),))

# On orbits like those of pretraining. The footprint is how far the force moves a planet in one step.
ORBIT_GATE = Gate(
    (
        Check("the force's footprint, in bins", ">", 3),
        Check("error of the implied force, %", "<", 25),
        Check("error of the implied force / that of the last acceleration", "<", 1),
    )
)

# On test runs with the parameters of pretraining. The energy is the total of the next frame, which the probes read.
# Each error is the mean over windows of the relative one.
FLUID_GATE = Gate(
    (
        Check("error of the implied internal energy, %", "<", 25),
        Check("error of the implied internal energy / that of the last frame's", "<", 1),
    )
)

# A claim about poor forecasters needs poor ones. The paper's score 0.31 to 0.38 on its supernova, and 0.20 where it
# calls one good. They must still have learned something.
POOR_FLUID_GATE = Gate((*FLUID_GATE.checks, Check("forecast error ε", ">", 0.25)))

# On new transitions of the kind that a stage was trained on: random thrusts, or the tasks. Every seed must pass.
# Each error is the mean length of the miss, over the mean length of the true change.
PLANT_GATE = Gate(
    (
        Check("error of the implied change of velocity, %", "<", 25),
        Check("error of the implied change of velocity / that of the last change", "<", 1),
    )
)

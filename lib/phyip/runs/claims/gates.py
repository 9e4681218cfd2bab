"""What a study's backbones must show before a verdict may rest on them.

A gate asks the model's own forecast, and never a probe, so passing it cannot favour a claim.
"""

from phyip.runs.claims.verdicts import Check, Gate

# On orbits like those of pretraining. The footprint is how far the force moves a planet in one step.
ORBIT_GATE = Gate(
    (
        Check("the force's footprint, in bins", ">", 3),
        Check("error of the implied force, %", "<", 25),
        Check("error of the implied force / that of the last acceleration", "<", 1),
    )
)

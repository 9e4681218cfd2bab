"""Each condition of a rule or a gate as a sentence, by its quantity. The rule itself fills in the threshold."""

from phyip.runs.old_claims.verdicts import Check

SENTENCES = {
    "largest error / published bound, affine decoder": (
        "With an affine decoder, the probe's error never exceeds the published bound."
    ),
    "largest error / published bound, nonlinear decoder": (
        "With a nonlinear decoder, the probe's error never exceeds the published bound."
    ),
    "rise of error with ε": "The probe's error rises with the model's own error ε.",
    "rise of error with K": "The probe's error rises with the curvature K.",
    "time-dependent / fixed probe error, trajectories in phase": (
        "On trajectories in phase, a time-dependent probe has under {:.0%} of a fixed one's error."
    ),
    "time-dependent / fixed probe error, random phases": (
        "At random phases, a time-dependent probe has under {:.0%} of a fixed one's error."
    ),
    "probe ρ": "The probe's correlation with the truth is above {:g}.",
    "probe MAPE": "The probe's mean error is below {:g}%.",
    "raw-input ρ": "On the raw input, a probe's correlation is below {:g}.",
    "raw-input MAPE": "On the raw input, a probe's mean error is above {:g}%.",
    "time-dependent ρ − probe ρ": "The time-dependent probe has a higher correlation than the fixed one.",
    "time-dependent MAPE − probe MAPE": "The time-dependent probe has a lower error than the fixed one.",
    "MLP ρ − probe ρ": "The MLP probe's correlation leads the linear probe's by less than {:g}.",
    "MLP MAPE / probe MAPE": "The MLP probe keeps over {:.0%} of the linear probe's error.",
    "last-layer ρ − probe ρ": "Tuning the last layer gives a lower correlation than the probe does.",
    "last-layer MAPE − probe MAPE": "Tuning the last layer gives a higher error than the probe does.",
    "fine-tuned ρ − probe ρ": "Fine-tuning gives a lower correlation than the probe does.",
    "fine-tuned ρ": "The fine-tuned model's correlation is {side} {:g}.",
    "best late-block ρ − first-block ρ": "The best late block gives a higher correlation than the first block.",
    "MLP's lead, late block − first block": "The MLP probe's lead is smaller in that late block than in the first.",
    "weight change, deep half / shallow half": (
        "The deep half's weights change over {:g} times as much as the shallow half's."
    ),
    "first-block CKA": "The first block stays like its old self, with a CKA above {:g}.",
    "last-block CKA": "The last block does not, with a CKA below {:g}.",
    "Δρ speed": "Fine-tuning lowers the correlation for speed by more than {size:g}.",
    "Δρ radius": "It lowers the correlation for radius by more than {size:g}.",
    "Δρ mass": "It lowers the correlation for mass by less than {size:g}.",
    "map ρ before": "Before fine-tuning, place on the map follows the force with a correlation above {:g}.",
    "map ρ after − before": "Fine-tuning lowers that correlation by more than {size:g}.",
    "fine-tuned ρ, broad − narrow labels": (
        "Broad labels give a fine-tuned correlation over {:g} higher than narrow ones do."
    ),
    "share of probe formulas with a 1/r² term": "Over {:.0%} of the probe's formulas have a 1/r² term.",
    "share of fine-tuned formulas with a 1/r² term": (
        "Under {:.0%} of the fine-tuned model's formulas have a 1/r² term."
    ),
    "Venus ρ − lowest other ρ": "Venus has the lowest correlation of all the planets.",
    "Uranus MAPE − highest other MAPE": "Uranus has the highest error of all the planets.",
    "formula's relative gap to 1.5 P": "The formula lies within {:.0%} of 1.5 P.",
    "share of formulas with a kinetic term": "Over {:.0%} of the formulas have a kinetic term.",
    "best probe ρ": "Even the best architecture's probe has a correlation below {:g}.",
    "rank correlation of ε and probe ρ": "The higher an architecture's forecast error, the lower its probe ranks.",
    "best invasive ρ − probe ρ": "No invasive method's correlation leads the probe's by {:g} or more.",
    "change in position MSE": "The error in position falls.",
    "change in velocity MSE": "The error in velocity falls.",
    "change in energy MAE": "The error in energy falls.",
    "violation rate": "Under {:.1%} of the predictions violate the axiom.",
    "mean gap": "The mean gap from the axiom is below {:g}.",
    "change in imagined collision rate": "The model imagines fewer collisions than before.",
    "post-trained imagined collision rate": "It imagines a collision in under {:.1%} of its rollouts.",
    "change in reach success": "More episodes reach their target.",
    "change in best distance": "The mass comes closer to its target.",
    "pretrained near-miss success": "The pretrained model solves over {:.0%} of the near-miss episodes.",
    "pretrained home success": "It solves over {:.0%} of the home episodes.",
    "pretrained invert-and-home success": "It solves over {:.0%} of the invert-and-home episodes.",
    "share of episodes with a cataclysm": "Under {:.0%} of the episodes have a cataclysm.",
    "parameters": "The model has fewer than {:,g} parameters.",
    "training seconds": "It trains in under {:g} seconds.",
    "force R², shortest context": "With the shortest context, a probe reads the force with R² above {:g}.",
    "force R², shortest − longest context": (
        "It reads the force better with the shortest context than with the longest."
    ),
    "ellipse R², longest − shortest context": (
        "It reads the ellipse better with the longest context than with the shortest."
    ),
    "fine-tuned alignment": "The fine-tuned model's alignment with the true state is below {:g}.",
    "fine-tuned alignment − the oracle's": "It is lower than the oracle's.",
    "forecast error / that of constant velocity": "The forecast beats one of constant velocity.",
    "the force's footprint, in bins": "In one step, the force moves a planet by over {:g} bins.",
    "error of the implied force, %": "The force that the forecast implies is within {:g}% of the true one.",
    "error of the implied force / that of the last acceleration": (
        "The implied force is closer than a copy of the last acceleration."
    ),
    "error of the implied internal energy, %": "The internal energy in the forecast is within {:g}% of the true total.",
    "error of the implied internal energy / that of the last frame's": (
        "The energy in the forecast is closer than a copy of the last frame's."
    ),
    "forecast error ε": "The forecast is poor, with ε above {:g}.",
    "error of the implied change of velocity, %": "The forecast's change of velocity is within {:g}% of the true one.",
    "error of the implied change of velocity / that of the last change": (
        "The forecast's change of velocity is closer than a copy of the last one."
    ),
}


def sentence(check: Check) -> str:
    """What must be so for the condition to hold."""
    side = "above" if check.relation == ">" else "below"
    return SENTENCES[check.quantity].format(check.threshold, side=side, size=abs(check.threshold))

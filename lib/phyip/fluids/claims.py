"""The fluid claims and their gates. Scores are combined bootstrap replicate by replicate, so intervals stay paired.

F1, F3 and F7 are measured from the rows of Table 1, where a linear probe's `method` is its backbone's architecture.
An invasive method's row names its `architecture`, unless that is `MAIN`.
"""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from functools import partial
from itertools import product
from operator import itemgetter
from typing import TYPE_CHECKING, Any

import numpy as np
from scipy.stats import rankdata, spearmanr

from phyip import style
from phyip.arrays import Array
from phyip.estimate import Estimate, over_runs
from phyip.runs.claims import Claim, Condition, FirstReading, Gate, Measured
from phyip.runs.results import Results

if TYPE_CHECKING:
    from phyip.fluids.cases import Case

MAIN = "UNetConvNext"  # the architecture of the paper's figures
INVASIVE = {"mlp_probe": "nonlinear probe", "last_layer": "last-layer fine-tune", "full": "full fine-tune"}
CONTROLS = ("constant", "random_weights", "raw_input", "persistence")
GOOD_FLOWS = {"layer": "the mixing layer", "convection": "convection"}  # where the paper's backbone forecasts well

# The paper's Table 1, without its ±: each method's MAPE, ρ and ε in the mixing layer, the envelope and the supernova.
TABLE_1: dict[str, tuple[tuple[float, ...], ...]] = {
    "UNetConvNext": ((36.9, 0.83, 0.20), (18.2, 0.91, 0.02), (140.4, 0.15, 0.30)),
    "UNetClassic": ((42.3, 0.71, 0.26), (25.6, 0.69, 0.09), (135.9, 0.08, 0.40)),
    "FNO": ((76.0, 0.61, 0.49), (95.1, 0.22, 0.05), (95.3, 0.18, 0.36)),
    "TFNO": ((89.7, 0.67, 0.58), (92.5, 0.25, 0.04), (92.1, 0.21, 0.36)),
    "flattened": ((58.5, 0.32), (88.2, 0.25), (142.1, 0.22)),
    "time_dependent_probe": ((22.1, 0.88), (15.4, 0.95), (93.2, 0.64)),
    "mlp_probe": ((37.2, 0.72), (19.1, 0.82), (125.5, 0.48)),
    "last_layer": ((32.5, 0.80), (23.4, 0.80), (65.0, 0.59)),
    "full": ((41.2, 0.81), (21.1, 0.80), (18.3, 0.71)),
}

# The columns of a backbone's row in the gates, on the test runs that the probes are scored on. The energy is the total
# of the next frame, which the probes read. Each error is the mean over windows of the relative one.
GATE_COLUMNS = ENERGY_ERROR, OVER_COPYING, EPSILON = (
    "error of the implied internal energy, %",
    "error of the implied internal energy / that of the last frame's",
    "forecast error ε",
)

FLUID_GATE = Gate(
    (
        Condition(
            "error of the forecast's energy, %",
            "<",
            25,
            "The internal energy in the forecast is within {:g}% of the true total.",
            itemgetter(ENERGY_ERROR),
        ),
        Condition(
            "error of the forecast's energy, over that of repeating the last frame",
            "<",
            1,
            "The energy in the forecast is closer than a copy of the last frame's.",
            itemgetter(OVER_COPYING),
        ),
    )
)

# A claim about poor forecasters needs poor ones. The paper's score 0.30 to 0.40 on its supernova, and 0.20 where it
# calls one good. They must still have learned something.
POOR_FLUID_GATE = Gate(
    (
        *FLUID_GATE.conditions,
        Condition(EPSILON, ">", 0.25, "The forecast is poor, with an error above {:g}.", itemgetter(EPSILON)),
    )
)


def _samples(scores: Iterable[Estimate]) -> Array:
    """Of shape (scores, 1 + replicates)."""
    return np.array([score.samples for score in scores])


def _recovery(id: str, statement: str, paper: str, flow: str, *, rho: float, mape: float) -> Claim:
    """The claim that in one flow the main backbone's probe has a correlation above `rho` and an error below `mape`."""

    def mean(methods: Results, column: str, method: str = MAIN) -> Estimate:
        return methods.mean(column, case=flow, method=method)

    return Claim(
        id,
        statement,
        paper,
        (
            Condition(
                "probe's correlation",
                ">",
                rho,
                "The probe's correlation with the truth is above {:g}.",
                lambda methods: mean(methods, "pearson"),
            ),
            Condition(
                "probe's mean error, %",
                "<",
                mape,
                "The probe's mean error is below {:g}%.",
                lambda methods: mean(methods, "mape"),
            ),
        ),
        FLUID_GATE,
        also=lambda methods: {
            "probe's correlation within a run": mean(methods, "pearson_within"),
            "correlation from random weights": mean(methods, "pearson", "random_weights"),
            "correlation from the raw input": mean(methods, "pearson", "raw_input"),
            "mean error of a constant, %": mean(methods, "mape", "constant"),
        },
    )


def control_methods(methods: Results) -> dict[str, Results]:
    """The controls of F1 and F3: each one's rows, in the place of the main backbone's probe."""
    return {style.LABELS[name].lower(): methods.where(method=name).assign(method=MAIN) for name in CONTROLS}


def control_formulas(formulas: Results) -> dict[str, Results]:
    """The control of F2 and F4: the formulas from random weights, in the place of the probe's."""
    return {"random weights": formulas.where(source="random_weights").assign(source="probe")}


def _gap_to_gas_law(formulas: Results, source: str = "probe", level: str = "box") -> Estimate:
    """The mean gap of the mixing layer's formulas, over the searches. Finding no formula counts as a gap of 1."""
    rows = formulas.where(case="layer", level=level, source=source)
    # Multiplying by 0 keeps the NaN of a gap that has no interval.
    gaps = [row["gap"].samples if row["found"] else 1 + 0 * row["gap"].samples for row in rows]
    return Estimate.from_samples(over_runs(gaps), (0, np.inf))


def _kinetic_share(formulas: Results, source: str = "probe", level: str = "box") -> Estimate:
    found = formulas.values("kinetic", case="convection", level=level, source=source)
    return Estimate.share(sum(found), len(found))


def _other_kinetic_shares(formulas: Results) -> Measured:
    names = {
        "random_weights": "share of formulas with one, from random weights",
        "probe_of_total": "share of formulas with one, from a probe of the total energy",
        "random_of_total": "share of formulas with one, from random weights fitted to the total",
    }
    searched = formulas.where(case="convection").levels("source")
    return {name: _kinetic_share(formulas, source) for source, name in names.items() if source in searched}


def _best_in_blast(probes: Results, tuned: Results) -> Estimate:
    """The highest ρ among the architectures' probes, each as its mean over the seeds."""
    means = [rows.mean("pearson") for rows in probes.where(case="blast").groups("network").values()]
    return Estimate.from_samples(_samples(means).max(0), (-1, 1))


def rank_correlation(probes: Results) -> Estimate:
    """Spearman's correlation of the forecast error with the probe's ρ across some networks, seed by seed."""

    def centred_ranks(scores: list[Estimate]) -> Array:
        ranks = rankdata(_samples(scores), axis=0)
        return ranks - ranks.mean(0)

    def of_one_seed(rows: Results) -> Estimate:
        error = centred_ranks(rows.values("error"))
        rho = centred_ranks(rows.values("pearson"))
        spread = np.sqrt(np.maximum((error * error).sum(0) * (rho * rho).sum(0), 1e-300))
        return Estimate.from_samples((error * rho).sum(0) / spread, (-1, 1))

    return probes.each_run(of_one_seed)


def _rank_correlations(probes: Results, cases: Mapping[str, "Case"]) -> dict[str, Estimate]:
    return {f"in the {case.title.lower()}": rank_correlation(probes.where(case=flow)) for flow, case in cases.items()}


def _rank_correlation_in_paper() -> float:
    _, rho, error = np.array([cell for row in TABLE_1.values() for cell in row if len(cell) == 3]).T
    return float(spearmanr(error, rho).statistic)


def _lead_in_rho(methods: Results) -> Estimate:
    """The largest lead of an invasive method's ρ over the probe's, replicate by replicate."""
    contests = product(GOOD_FLOWS, INVASIVE)
    leads = [methods.difference("pearson", case=flow, method=(method, MAIN)) for flow, method in contests]
    return Estimate.from_samples(_samples(leads).max(0))


def _fisher_z(rho: Estimate) -> Estimate:
    return Estimate.from_samples(np.arctanh(_samples([rho])[0].clip(-1 + 1e-12, 1 - 1e-12)))


def _architecture(row: Mapping[str, Any]) -> str:
    return str(row.get("architecture", MAIN))


def _lead(methods: Results, rows: Results) -> Estimate:
    """The mean lead in artanh ρ of some invasive `rows`, each over the probe of its own backbone on the same runs."""
    leads = []
    for row in rows:
        probe = methods.one("pearson", case=row["case"], method=_architecture(row), backbone=row["backbone"])
        leads.append(_fisher_z(row["pearson"]) - _fisher_z(probe))
    return Estimate.across(leads)


def _leads(methods: Results) -> dict[str, Estimate]:
    """Each invasive method's lead in each flow that has good backbones."""
    leads = {}
    for flow, method in product(GOOD_FLOWS, INVASIVE):
        rows = methods.where(case=flow, method=method)
        leads[f"lead of the {INVASIVE[method]} in {GOOD_FLOWS[flow]}, {len(rows)} models"] = _lead(methods, rows)
    return leads


def _leads_shown(methods: Results) -> dict[str, Estimate]:
    """The leads, and that of the full fine-tune in the mixing layer for each architecture."""
    tuned = methods.where(case="layer", method="full").assign(architecture=_architecture)
    apart = {name: _lead(methods, rows) for name, rows in tuned.groups("architecture").items()}
    return _leads(methods) | {f"lead of the full fine-tune in the mixing layer, {name}": apart[name] for name in apart}


def _largest_lead(methods: Results) -> Estimate:
    """The largest lead. It lies above a threshold only if one whole interval does, and below only if all do."""
    ends = [(lead.value, lead.low, lead.high) for lead in _leads(methods).values()]
    return Estimate(*np.max(ends, axis=0).tolist())


def _formula_claim(id: str, statement: str, paper: str, rule: Condition, also: Callable[..., Measured]) -> Claim:
    """A claim about the formulas from means over the box, which was first judged on those from single patches."""
    first = FirstReading(
        "We searched single patches, with a probe fitted to each patch's energy. The first of those four searches is "
        "repeated here. An earlier version of the search found no formula in the mixing layer's patches.",
        "The paper's probe is fitted to totals, so means over the whole box are closer to its method.",
        (replace(rule, measure=partial(rule.measure, level="patch")),),
    )
    return Claim(id, statement, paper, (rule,), FLUID_GATE, also, first)


F1 = _recovery(
    "F1",
    "In the mixing layer, a linear probe reads the internal energy from a frozen model",
    "UNetConvNext: correlation 0.83 ± 0.02, mean error 36.9 ± 1.2%, forecast error 0.20 ± 0.01",
    "layer",
    rho=0.75,
    mape=45,
)
F2 = _formula_claim(
    "F2",
    "In the mixing layer, the formula fitted to the probe is the ideal-gas law",
    "E ≈ 1.48 P",
    Condition("formula's relative gap to 1.5 P", "<", 0.1, "The formula lies within {:.0%} of 1.5 P.", _gap_to_gas_law),
    lambda formulas: {
        "share of 1.5 P by which the formula from random weights is off": _gap_to_gas_law(formulas, "random_weights")
    },
)
F3 = _recovery(
    "F3",
    "In convection, a linear probe reads the internal energy from a frozen model",
    "UNetConvNext: correlation 0.91 ± 0.01, mean error 18.2 ± 0.9%, forecast error 0.02 ± 0.00",
    "convection",
    rho=0.85,
    mape=25,
)
F4 = _formula_claim(
    "F4",
    "In convection, the formula fitted to the probe gains a term for kinetic energy",
    "E ≈ 1.45 P + 0.42 ρ v_r²",
    Condition(
        "share of formulas with a kinetic term",
        ">",
        0.5,
        "Over {:.0%} of the formulas have a kinetic term.",
        _kinetic_share,
    ),
    _other_kinetic_shares,
)
F5 = Claim(
    "F5",
    "On an explosion that the models forecast poorly, the probe fails while fine-tuning scores well",
    "A correlation of at most 0.21 ± 0.03 against 0.71 ± 0.01, with forecast errors from 0.30 to 0.40",
    (
        Condition(
            "best probe's correlation",
            "<",
            0.4,
            "Even the best architecture's probe has a correlation below {:g}.",
            _best_in_blast,
        ),
        Condition(
            "fine-tuned correlation",
            ">",
            0.6,
            "The fine-tuned model's correlation is above {:g}.",
            lambda probes, tuned: tuned.mean("pearson", case="blast", method="full"),
        ),
    ),
    POOR_FLUID_GATE,
    also=lambda probes, tuned: {
        "probe's correlation on the model that is fine-tuned": probes.mean("pearson", case="blast", network=MAIN),
        "forecast error of that model": probes.mean("error", case="blast", network=MAIN),
    },
)
F6 = Claim(
    "F6",
    "The better a model forecasts, the better a probe reads the energy from it",
    f"In Table 1, forecast error and probe score have a rank correlation of {_rank_correlation_in_paper():.2f}",
    (
        Condition(
            "rank correlation of forecast error and probe score, over all flows",
            "<",
            0,
            "Over the twelve models, the higher the forecast error, the lower the probe ranks.",
            lambda probes, cases: rank_correlation(probes),
        ),
    ),
    FLUID_GATE,
    also=_rank_correlations,
    first=FirstReading(
        "We ranked the four architectures within each flow, with an interval over the three flows.",
        "The paper argues from its whole table, above all from the supernova against the other two flows, and its "
        "own figures do not settle that first rule.",
        (
            Condition(
                "rank correlation of forecast error and probe score, within a flow",
                "<",
                0,
                "The higher an architecture's forecast error, the lower its probe ranks.",
                lambda probes, cases: Estimate.across(list(_rank_correlations(probes, cases).values())),
            ),
        ),
    ),
)
F7 = Claim(
    "F7",
    "On a good forecaster, neither fine-tuning nor a nonlinear probe beats the linear probe",
    "Table 1, iii-v: correlations from 0.72 to 0.81 against 0.83 ± 0.02, and from 0.80 to 0.82 against 0.91 ± 0.01",
    (
        Condition(
            "largest lead over the probe, in artanh of the correlation",
            "<",
            0.1,
            "No method leads the probe by {:g} or more in artanh of the correlation, the step from 0.90 to 0.92.",
            _largest_lead,
        ),
    ),
    FLUID_GATE,
    also=_leads_shown,
    first=FirstReading(
        "We took the lead in the correlation itself, on UNetConvNext alone.",
        "Our correlations lie so near 1 that little room is left to lead. Three models settled nothing on either "
        "scale, so we tried their largest lead, the full fine-tune's in the mixing layer, on the other nine.",
        (
            Condition(
                "largest lead over the probe, in correlation",
                "<",
                0.02,
                "No method's correlation leads the probe's by {:g} or more.",
                _lead_in_rho,
            ),
        ),
    ),
)

# The labels of the backbones that each claim rests on.
RESTS_ON: dict[Claim, list[dict[str, str]]] = {
    F1: [{"case": "layer", "network": MAIN}],
    F2: [{"case": "layer", "network": MAIN}],
    F3: [{"case": "convection", "network": MAIN}],
    F4: [{"case": "convection", "network": MAIN}],
    F5: [{"case": "blast"}],
    F6: [{}],
    F7: [{"case": "layer"}, {"case": "convection", "network": MAIN}],
}


def gate(gates: Results, claim: Claim) -> Measured:
    """The measurements on a claim's gate of the worst flow and architecture that it rests on."""
    assert claim.gate
    rows = Results([row for labels in RESTS_ON[claim] for row in gates.where(**labels)])
    return claim.gate.worst(*rows.groups("case", "network").values())


def largest_miss(fits: Results) -> float:
    """The greatest distance of a fitted constant from its value in the gas that the model was trained on."""
    return max(abs(row["fitted"][name].value - true) for row in fits for name, true in row["true"].items())


def naming(row: Mapping[str, Any]) -> str:
    """Whether a test gave a gas model the `right` law, a `wrong` one, or left it `unnamed`."""
    if row["named"] is None:
        return "unnamed"
    return "right" if row["named"] == row["gas"] else "wrong"


def _laws_named(fits: Results, audits: Results) -> Measured:
    """How far the fitted constants are off, and how often `WhichLaw` and the audit name a right or a wrong law."""
    found = {"largest error of a fitted constant, one frame seen": largest_miss(fits.where(frames=1))}
    for test, models in {"from forecasts": fits, "by the audit": audits}.items():
        for frames, rows in models.where(listed=True).groups("frames").items():
            seen = "one frame" if frames == 1 else "four frames"
            found[f"right law named {test}, of {len(rows)} models that see {seen}"] = list(map(naming, rows)).count(
                "right"
            )
    answers = list(map(naming, fits + audits))
    found[f"wrong law named, in {len(answers)} tests"] = answers.count("wrong")
    return {name: Estimate.exact(value) for name, value in found.items()}


X18 = Claim("X18", "Can we tell under which cooling law a fluid model was trained?", also=_laws_named)

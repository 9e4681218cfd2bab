"""Each rule's arithmetic, on made-up scores either side of its threshold."""

import subprocess
import sys
from dataclasses import replace
from itertools import product
from types import SimpleNamespace

import numpy as np
import pytest

from phyip import Estimate
from phyip.fluids import ARCHITECTURES, claims, tables
from phyip.runs import ledger
from phyip.runs.results import Results

FLOWS = ("layer", "convection", "blast")
CASES = {flow: SimpleNamespace(title=flow) for flow in FLOWS}
YES, NO = "reproduced", "not reproduced"


def near(value, spread=0.001):
    return Estimate.from_samples([value, *(value + np.linspace(-spread, spread, 100))])


def judged(claim, *results):
    return claim.verdict(claim.measure(*results))


def methods(**changes):
    """Every method has ρ 0.1 and MAPE 90 in every flow, but for changes such as `blast={"full": (0.7, 10)}`."""
    names = [*ARCHITECTURES, *claims.INVASIVE, *claims.CONTROLS]
    return Results(
        [
            {"case": flow, "method": name, "backbone": 0, "pearson": near(rho), "mape": near(mape)}
            | {"pearson_within": near(0), "error": near(0.3)}
            for flow in FLOWS
            for name in names
            for rho, mape in [changes.get(flow, {}).get(name, (0.1, 90))]
        ]
    )


@pytest.mark.parametrize(
    ("claim", "scores", "verdict"),
    [
        ("F1", (0.76, 44), YES),
        ("F1", (0.74, 44), NO),
        ("F1", (0.76, 46), "partly"),
        ("F1", (0.74, 46), NO),
        ("F3", (0.86, 24), YES),
        ("F3", (0.84, 24), NO),
        ("F3", (0.86, 26), "partly"),
        ("F3", (0.84, 26), NO),
    ],
)
def test_recovery_needs_the_main_probes_correlation_and_error(claim, scores, verdict):
    flow = {"F1": "layer", "F3": "convection"}[claim]
    found = methods(**{flow: {"UNetConvNext": scores, "FNO": (0.99, 1)}})
    assert judged(getattr(claims, claim), found) == verdict


def formulas(flow, rows):
    """The probe's searches on the box, among others that would give the opposite verdicts."""
    other = {"found": True, "gap": near(5), "kinetic": True}
    return Results(
        [{"case": flow, "source": "probe", "level": "box", "draw": draw} | row for draw, row in enumerate(rows)]
        + [{"case": flow, "source": "probe", "level": "patch"} | other] * 9
        + [{"case": flow, "source": "random_weights", "level": "box"} | other] * 9
        + [{"case": "blast", "source": "probe", "level": "box"} | other] * 9
    )


@pytest.mark.parametrize(
    ("gaps", "found", "verdict"),
    [
        ((0.08, 0.09) * 4, True, YES),
        ((0.11, 0.12) * 4, True, NO),
        ((0.0, 0.18) * 2, True, "inconclusive"),
        ((0.01, 0.01), False, NO),
    ],
)
def test_the_gas_law_needs_a_small_mean_gap_and_a_formula(gaps, found, verdict):
    rows = [{"gap": near(gap), "found": found} for gap in gaps]
    assert judged(claims.F2, formulas("layer", rows)) == verdict


@pytest.mark.parametrize(("hits", "verdict"), [(8, YES), (4, "inconclusive"), (0, NO)])
def test_a_kinetic_term_must_be_in_most_formulas(hits, verdict):
    rows = [{"kinetic": draw < hits} for draw in range(8)]
    assert judged(claims.F4, formulas("convection", rows)) == verdict


def test_the_first_readings_of_the_formulas_judge_the_patches_alone():
    gas_law = formulas("layer", [{"gap": near(0.01), "found": True}] * 8)
    kinetic = formulas("convection", [{"kinetic": False}] * 8)
    assert [judged(claim, gas_law) for claim in (claims.F2, claims.F2.as_first_read())] == [YES, NO]
    assert [judged(claim, kinetic) for claim in (claims.F4, claims.F4.as_first_read())] == [NO, YES]


def test_a_kinetic_term_from_the_total_energy_is_shown_and_decides_nothing():
    found = formulas("convection", [{"kinetic": False}] * 8)
    found += found.where(case="convection", source="probe", level="box").assign(source="probe_of_total", kinetic=True)
    assert claims.F4.measure(found)["share of formulas with one, from a probe of the total energy"].value == 1
    assert judged(claims.F4, found) == NO
    assert tables.kinetic_terms(found).endswith(
        "0 of 8 formulas from the probe have a kinetic term. From a probe of the total energy, 8 of 8 have one."
    )


def test_the_claims_load_without_the_solver_or_torch():
    code = "import sys, phyip.fluids.claims; print(sorted({'torch', 'numba', 'h5py'} & set(sys.modules)))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "[]\n"


@pytest.mark.parametrize(
    ("best", "tuned", "verdict"), [(0.39, 0.61, YES), (0.41, 0.61, NO), (0.39, 0.59, "partly"), (0.41, 0.59, NO)]
)
def test_flattery_needs_every_probe_to_fail_in_the_blast(best, tuned, verdict):
    found = methods(blast={"TFNO": (best, 1), "full": (tuned, 1)}, layer={"FNO": (0.9, 1)})
    probes = found.where(method=list(ARCHITECTURES)).assign(network=lambda row: row["method"])
    assert judged(claims.F5, probes, found.where(method=["full", "last_layer"])) == verdict


def backbones(**rhos):
    return Results(
        [
            {"case": flow, "network": name, "error": near(error), "pearson": near(rho)}
            for flow, values in rhos.items()
            for name, error, rho in zip(ARCHITECTURES, (1, 2, 5, 9), values, strict=True)
        ]
    )


FALLING, RISING = (0.9, 0.5, 0.4, 0.1), (0.1, 0.3, 0.2, 0.9)


def test_rank_correlation_is_spearmans():
    found = [claims.rank_correlation(backbones(layer=rhos)).value for rhos in (FALLING, RISING)]
    assert found == pytest.approx([-1, 0.8])


@pytest.mark.parametrize(
    ("most", "last", "verdict"), [(FALLING, FALLING, YES), (RISING, RISING, NO), (FALLING, RISING, "inconclusive")]
)
def test_the_first_ranking_had_to_hold_within_every_flow(most, last, verdict):
    assert judged(claims.F6.as_first_read(), backbones(layer=most, convection=most, blast=last), CASES) == verdict


def the_papers_table():
    rows = []
    for method, cells in claims.TABLE_1.items():
        for flow, cell in zip(FLOWS, cells, strict=True):
            scores = dict(zip(("mape", "pearson", "error"), map(near, cell), strict=False))
            rows.append({"case": flow, "network": method, "method": method, "backbone": 0} | scores)
    return Results(rows)


def test_the_papers_own_figures_meet_the_present_rules():
    probes = the_papers_table().where(network=list(ARCHITECTURES))
    assert f"{claims.rank_correlation(probes).value:.2f}" in claims.F6.paper
    assert [judged(claim, probes, CASES) for claim in (claims.F6, claims.F6.as_first_read())] == [YES, "inconclusive"]
    assert judged(claims.F7, the_papers_table()) == YES
    assert judged(claims.F6, probes.assign(error=lambda row: near(-row["error"].value)), CASES) == NO


def test_our_table_has_each_figure_below_the_papers():
    ours = the_papers_table().assign(mape=lambda row: near(row["mape"].value + 1))
    table = tables.beside_paper(ours).set_index("Source")
    assert " ".join(table.loc["Paper"].iloc[0, 1:]) == "36.9 0.83 0.20 18.2 0.91 0.02 140.4 0.15 0.30"
    assert table.loc["Ours"].iloc[-1].tolist()[1:] == ["42.2", "0.81", "", "22.1", "0.80", "", "19.3", "0.71", ""]


@pytest.mark.parametrize("method", claims.INVASIVE)
@pytest.mark.parametrize(
    ("flow", "rho", "verdict", "first"),
    [
        ("layer", 0.915, YES, YES),
        ("layer", 0.925, NO, NO),
        ("convection", 0.925, NO, NO),
        ("blast", 0.99, YES, YES),
    ],
)
def test_any_invasive_lead_on_a_good_backbone_counts(method, flow, rho, verdict, first):
    found = methods(**{flow: {"UNetConvNext": (0.9, 1), method: (rho, 1)}})
    assert [judged(claim, found) for claim in (claims.F7, claims.F7.as_first_read())] == [verdict, first]


def test_a_probe_near_1_can_still_be_beaten():
    found = methods(layer={"UNetConvNext": (0.985, 1), "full": (0.998, 1)})
    assert [judged(claim, found) for claim in (claims.F7, claims.F7.as_first_read())] == [NO, YES]


def test_a_fine_tune_is_set_against_the_probe_of_its_own_architecture():
    found = methods(layer={"FNO": (0.9, 1)})
    found += methods(layer={"full": (0.9, 1)}).where(case="layer", method="full").assign(architecture="FNO")
    assert claims.F7.measure(found)["lead of the full fine-tune in the mixing layer, 2 models"].value == pytest.approx(
        0
    )


@pytest.mark.parametrize(
    ("flow", "network", "withheld"),
    [
        ("layer", "UNetConvNext", "F1 F2 F6 F7"),
        ("convection", "UNetConvNext", "F3 F4 F6 F7"),
        ("layer", "FNO", "F6 F7"),
        ("convection", "FNO", "F6"),
        ("blast", "TFNO", "F5 F6"),
    ],
)
def test_a_backbone_that_fails_withholds_only_the_claims_that_rest_on_it(flow, network, withheld):
    assert failing(gates((flow, network), ratio=2)) == withheld.split()


def test_a_blast_that_is_easy_for_one_backbone_withholds_only_its_own_claim():
    assert failing(gates(("blast", "FNO"), epsilon=0.2)) == ["F5"]


def gates(odd, ratio=0.5, epsilon=0.3):
    names, every = claims.GATE_COLUMNS, product(FLOWS, ARCHITECTURES, range(3))
    return Results(
        [
            dict(zip(("case", "network", "backbone"), labels, strict=True))
            | dict(zip(names, map(near, (1, ratio, epsilon) if labels[:2] == odd else (1, 0.5, 0.3)), strict=True))
            for labels in every
        ]
    )


def failing(found):
    return [claim.id for claim in claims.RESTS_ON if claim.gate.failures(claims.gate(found, claim))]


def test_a_lead_or_a_ranking_that_only_some_seeds_show_settles_nothing():
    leads, rankings = Results([]), Results([])
    for seed, (rho, order) in enumerate([(0.3, FALLING), (0.1, FALLING), (0.05, RISING)]):
        leads += methods(layer={"full": (rho, 1)}).assign(backbone=seed)
        rankings += backbones(layer=order, convection=order, blast=order).assign(backbone=seed)
    assert judged(claims.F7, leads) == "inconclusive"
    assert judged(claims.F6, rankings, CASES) == "inconclusive"


def test_the_controls_that_meet_a_rule_are_listed():
    def listed(claim, results, controls):
        measured = {name: claim.for_rule(own) for name, own in controls.items()}
        claim = replace(claim, first=None)
        return ledger.entry(claim, claim.measure(results), profile="laptop", controls=measured)["controls"]

    found = methods(layer={"UNetConvNext": (0.9, 5), "raw_input": (0.98, 1), "constant": (0, 5)})
    assert listed(claims.F1, found, claims.control_methods(found)) == ["raw input"]
    labels = {"case": "layer", "level": "box", "found": True}
    gaps = {"probe": 0.5, "random_weights": 0.01}
    found = Results([labels | {"source": source, "gap": near(gap)} for source, gap in gaps.items()])
    assert listed(claims.F2, found, claims.control_formulas(found)) == ["random weights"]

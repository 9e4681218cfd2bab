import dataclasses
import json

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest

import phyip
from phyip import InputError, Report


@pytest.fixture(scope="module")
def report(trained, data):
    train, test = data()
    return phyip.audit(trained, train, {"near": test, "<b>$\\far$": test})


def test_it_prints_the_verdict_and_every_method(report):
    for word in ("near: learned", "raw_input", "random_weights", "Not applied: persistence"):
        assert word in str(report)


def test_names_stay_text_in_html_and_in_the_figure(report):
    assert "<b>" not in report._repr_html_()
    figure = report.plot()
    figure.canvas.draw()
    assert figure.axes[2].get_title().startswith("<b>$\\far$")
    plt.close(figure)


@pytest.mark.parametrize("controls", [(), ("random_weights", "constant")])
def test_it_loads_as_it_was_saved(trained, data, controls, tmp_path):
    report = phyip.audit(trained, *data(), controls=controls)
    report.save(tmp_path / "report.json")
    loaded = Report.load(tmp_path / "report.json")
    pd.testing.assert_frame_equal(loaded.scores, report.scores, check_exact=True)
    np.testing.assert_array_equal(loaded.probe.weight, report.probe.weight)
    assert len(loaded.draws) == len(report.draws)
    for field in dataclasses.fields(Report):
        if field.name not in ("scores", "draws", "probe", "evidence", "loss"):
            np.testing.assert_equal(getattr(loaded, field.name), getattr(report, field.name))
    pd.testing.assert_frame_equal(loaded.evidence, report.evidence, check_exact=True)
    assert loaded.probe.predict(np.zeros((3, loaded.probe.weight.shape[1]))).shape == (3,)
    plt.close(loaded.plot())


def test_a_damaged_or_newer_file_is_refused(report, tmp_path):
    path = tmp_path / "report.json"
    report.save(path)
    text = path.read_text()
    path.write_text(text[:200])
    with pytest.raises(InputError, match="not a whole phyip report"):
        Report.load(path)
    path.write_text(json.dumps(json.loads(text) | {"format": 99}))
    with pytest.raises(InputError, match="Upgrade phyip"):
        Report.load(path)


def test_it_replaces_only_a_report(report, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    (tmp_path / "mine.json").write_text('{"format": 1}')
    with pytest.raises(InputError, match="left as it is"):
        report.save("~/mine.json")
    for _ in range(2):
        report.save("~/report.json")
    assert Report.load("~/report.json").summary == report.summary

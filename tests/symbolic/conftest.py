import pytest


@pytest.fixture
def without_status(monkeypatch):
    """For a test of the formula alone. It skips the second search, which settles only `status` and `reason`."""
    monkeypatch.setattr("phyip.symbolic.trust._judge_form", lambda *_: ("approximation", "Not judged."))

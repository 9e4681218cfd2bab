import time

import pytest

import phyip
from phyip.benchmarks import book, speed
from phyip.benchmarks.speed import cases, plain
from phyip.training import seeded

KERNEL = 'process 1:"python -m phyip book";process 2:"python -m ipykernel_launcher --Session.username=05_demo"'


def test_samples_go_to_their_chapter_and_to_the_first_kind_that_fits():
    table = book.tally(
        [
            f"{KERNEL};adapt (/phyip/adaptation/tuning.py:35);train (/phyip/training.py:64) 8",
            f"{KERNEL};audit (/phyip/probing/auditing.py:41) 4",
            f"{KERNEL};audit (/phyip/probing/auditing.py:41);_find_and_load (<frozen importlib>:1) 2",
            f"{KERNEL};Parallel._retrieve (/joblib/parallel.py:1800) 40",
            'process 1:"python -m phyip book";main (/phyip/cli.py:1) 12',
        ]
    )
    samples = table * book.SAMPLES_A_SECOND
    assert samples.loc["05_demo", ["Training", "Probes and audits", "Importing", "All"]].tolist() == [8, 4, 2, 14]
    assert samples.loc[book.BUILDER, "Other"] == 12
    assert samples.loc["All", "All"] == 26


def test_the_audit_and_scikit_learn_do_the_same_work():
    with seeded(0):
        ours, theirs = (work() for work in cases.auditing(2000, 64, 2, peer=True))
    assert ours > 0.1
    assert abs(ours - theirs) < 0.01


def test_compare_and_the_textbook_cka_agree_on_many_rows():
    with seeded(0):
        before, after, data = cases.perceptron(16, 2), cases.perceptron(16, 2), cases.batches(4, 1000)
    ours = phyip.compare(before, after, data, "*").layers["cka"].tolist()
    assert ours == pytest.approx(plain.cka(before, after, data), abs=0.01)


def test_a_row_gives_the_ratio_of_processor_times_or_says_what_is_missing():
    def spin(seconds):
        until = time.process_time() + seconds
        while time.process_time() < until:
            pass

    case = cases.Case("call", "size", "peer", lambda: (lambda: spin(0.006), lambda: (spin(0.002), time.sleep(0.01))))
    assert float(speed.row(case).split("|")[-2]) == pytest.approx(3, rel=0.2)
    assert "not run | Needs no_such_package" in speed.row(case._replace(needs=("no_such_package",)))

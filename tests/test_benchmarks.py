from phyip.benchmarks import book, scaling
from phyip.benchmarks.audit import Stream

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
    size, splits = scaling.Size(4000, 64, 2), (Stream(4000, 0), Stream(2000, 1))
    ours, draws = scaling.by_audit(size, *splits)
    theirs, _ = scaling.by_hand(size, *splits, draws)
    assert draws >= 1
    assert ours > 0.1
    assert abs(ours - theirs) < 0.01

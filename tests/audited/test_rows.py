import json
import re
import shlex
from dataclasses import replace
from pathlib import Path

import pytest
import torch
from torch import nn

import phyip
from phyip.audited import Row, html, shipped
from phyip.cli import main
from phyip.probing.questions import QUESTIONS
from phyip.training import seeded

ROOT = Path(__file__).parents[2]
RECIPES = ROOT / "examples" / "recipes"
HOSTILE = '<img src=x onerror="document.title=1"></td></table><script>document.title=1</script> & $x$ é'


@pytest.fixture(autouse=True)
def _in_a_folder_of_its_own(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="module")
def report():
    with seeded(0):
        model, x = nn.Sequential(nn.Linear(3, 8), nn.Tanh()), torch.randn(2, 60, 3)
    train, test = ([(part, part[:, 0])] for part in x)
    return phyip.audit(model, train, {HOSTILE: test, "again": test}, rivals={HOSTILE: lambda x: x[:, 1] ** 2})


@pytest.fixture
def recipe(report):
    report.save("report.json")
    Path("beside_the_recipe.py").write_text("NAME = 'net'")
    Path("mine.py").write_text(
        "import phyip, beside_the_recipe\nfrom phyip.audited import Row\n\ndef row(size=1):\n"
        "    return Row.of(phyip.Report.load('report.json'), f'{beside_the_recipe.NAME} {size!r}')\n"
    )
    return str(Path("mine.py").resolve())


def test_a_row_keeps_the_reports_findings(report):
    row = Row.of(report, "net", weights=nn.Linear(3, 8))
    row.save("a.row.json")
    assert Row.load("a.row.json") == row
    outcome = row.outcomes["again"]
    assert (row.weights, outcome.verdict, outcome.answers) == (32, "trivial", report.answers("again"))
    for method in ("probe", "raw_input", "random_weights"):
        assert vars(outcome.r2(method)) == pytest.approx(vars(report.estimate(method=method)), abs=1e-7)
    assert list(outcome.by_layer()) == ["0", "1"]


def test_a_recipe_makes_a_row_that_says_how_and_names_no_folder(recipe, tmp_path):
    assert main(["row", recipe, "-p", "size", "a b/c"]) == 0
    row = Row.load("mine-a_b_c.row.json")
    assert (row.model, row.recipe) == ("net 'a b/c'", Path(recipe).read_text())
    assert row.made["command"] == "phyip row mine.py -p size 'a b/c'"
    assert str(tmp_path) not in Path("mine-a_b_c.row.json").read_text()


def test_a_row_holds_no_secret_of_its_recipe_or_its_command(recipe):
    secrets = "hf_" + "x" * 30, "swordfish", "open-sesame", "on-the-line"
    lines = "\n# {} at https://me:{}@example.org\nAPI_KEY = '{}'\n".format(*secrets)
    Path(recipe).write_text(Path(recipe).read_text().replace("def row(", "def row(token='', ") + lines)
    assert main(["row", recipe, "-p", "token", secrets[-1]]) == 0
    [saved] = Path().glob("mine*.row.json")
    assert not any(secret in saved.name + saved.read_text() for secret in secrets)
    assert "API_KEY = '***'" in Row.load(saved).recipe


def test_a_recipe_saved_on_windows_gives_the_same_row(recipe):
    text = Path(recipe).read_text()
    Path(recipe).write_text(text, encoding="utf-8-sig", newline="\r\n")
    assert main(["row", recipe]) == 0
    assert Row.load("mine.row.json").recipe == text


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("row report.json", "not a .py file"),
        ("row beside_the_recipe.py", "no function `row`"),
        ("row mine.py -p width 3", r"row\(size=1\).*'width'"),
        ("row mine.py --out report.json", "ends in .row.json"),
        ("table mine.py", "use `phyip row`"),
        ("table none.json", "not a file"),
        ("table report.json --out mine.py", "not a page"),
    ],
)
def test_a_refused_command_names_the_remedy_and_changes_nothing(command, message, recipe, capsys):
    before = {path: path.read_bytes() for path in Path().glob("*.*")}
    assert main(command.split()) == 2
    assert re.search(message, capsys.readouterr().err)
    assert {path: path.read_bytes() for path in Path().glob("*.*")} == before


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('"row_format": 1', '"row_format": 3', "Upgrade phyip"),
        ('"decodable": "yes"', '"decodable": "<b>"', "Unknown answer"),
        ('"model": "net"', '"model": ["net"]', "must be text"),
        ('"probe": [', '"probe": ["x", ', "no whole row"),
        ("}\n", "", "no whole row"),
    ],
)
def test_a_damaged_row_is_refused(old, new, message, report):
    Row.of(report, "net").save("a.row.json")
    Path("a.row.json").write_text(Path("a.row.json").read_text().replace(old, new))
    with pytest.raises(phyip.InputError, match=message):
        Row.load("a.row.json")


def test_a_question_that_is_newer_than_a_row_is_not_asked(report, monkeypatch):
    Row.of(report, "net").save("a.row.json")
    report.save("report.json")
    for module in ("row", "page"):
        monkeypatch.setattr(f"phyip.audited.{module}.QUESTIONS", (*QUESTIONS, "added_later"))
    for name in ("a.row.json", "report.json"):
        row = Row.load(name)
        assert row.outcomes["again"].answers == report.answers("again") | {"added_later": "not asked"}
        page = html([row])
        heads = re.findall("<th>(.*?)</th>", page)
        cells = re.findall("<td.*?>(.*?)</td>", page)
        shown = dict(zip(heads, cells, strict=False))
        assert (shown["Added later"], shown["Verdict"]) == ("not asked", "<b>trivial</b>")
        assert "<li>Added later: not asked." in page


def test_a_table_takes_rows_and_reports_of_any_release_and_runs_no_recipe(report):
    replace(Row.of(report, "from a row"), recipe="open('ran', 'w')").save("a.row.json")
    files = ["a.row.json", str(ROOT / "tests/release/files/report-format-1.json")]
    assert [main(["table", *files]), main(["table", *files, "--shipped"])] == [0, 0]
    names = re.findall(r'<a href="#row-\d+">(.*?)</a>', Path("audited.html").read_text(encoding="utf-8"))
    assert names == ["from a row", "report-format-1", *(row.model for row in shipped())]
    assert not Path("ran").exists()


@pytest.mark.browser
def test_names_stay_text_in_a_page_that_needs_nothing_else(report, visit):
    row = Row.of(report, HOSTILE, HOSTILE, HOSTILE, credit=HOSTILE)
    row = replace(row, layer=HOSTILE, notes=[HOSTILE], made={HOSTILE: HOSTILE}, recipe=HOSTILE)
    Path("page.html").write_text(html([row], HOSTILE), encoding="utf-8")
    page, problems = visit(Path("page.html"))
    assert (page.title(), problems, page.locator("img, script, link").count()) == (HOSTILE, [], 0)
    cells = page.locator("tbody tr").first.locator("td").all_inner_texts()
    assert cells[:10] == [HOSTILE] * 4 + [*report.answers().values(), "trivial"]


def test_every_shipped_row_comes_from_a_short_recipe_as_it_stands():
    rows = shipped()
    names = [shlex.split(row.made["command"])[2] for row in rows]
    assert set(names) == {path.name for path in RECIPES.glob("*.py")}
    for row, name in zip(rows, names, strict=True):
        assert row.recipe == (RECIPES / name).read_text(encoding="utf-8"), f"run again: {row.made['command']}"
        assert len(row.recipe.splitlines()) <= 30
        assert row.credit
        assert "/" not in json.dumps(row.made)


def test_every_check_that_chgnet_passes_fails_its_skewed_copy():
    real, skewed = (row.examination.table()["answer"] for row in shipped() if row.system == "silicon")
    assert (set(real), set(skewed)) == ({"yes"}, {"no"})


def test_the_guides_recipe_passes_every_rung():
    guide = (ROOT / "book/guide/audited.md").read_text(encoding="utf-8")
    Path("mine.py").write_text(re.search(r"```python\n(.*?)```", guide, re.DOTALL)[1], encoding="utf-8")
    assert main(["row", "mine.py"]) == 0
    row = Row.load("mine.row.json")
    assert len(row.recipe.splitlines()) <= 30
    assert set(row.outcomes["test"].answers.values()) == {"yes"}

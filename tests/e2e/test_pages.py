"""`kvet report`, on stored results and in a real browser."""

import csv
import json
import shutil
import sqlite3
from pathlib import Path

import pytest
from support import cuda_solution, problem

STORED = Path(__file__).parents[1] / "stored"
MARKUP = "</script><img src=x onerror=\"document.title='ran'\"><!--"


@pytest.fixture(scope="module")
def browser():
    pytest.importorskip("selenium")
    from browser import DRIVER, chromium

    if DRIVER is None:
        pytest.skip("there is no chromedriver")
    with chromium() as opened:
        yield opened


@pytest.fixture
def audit(tmp_path):
    return shutil.copytree(STORED / "audit-1", tmp_path / "audit")


@pytest.fixture
def show(kvet, browser):
    def open_report(*words, fragment=""):
        done = kvet("report", *words, "--json")
        assert done.returncode == 0, done.stderr
        browser.get("about:blank")
        browser.get(Path(json.loads(done.stdout)["html"]).as_uri() + fragment)

    yield open_report
    assert browser.get_log("browser") == []  # no error, and nothing that the policy had to block
    assert browser.execute_script("return performance.getEntriesByType('resource').length") == 0


def find(browser, selector):
    return browser.find_element("css selector", selector)


def texts(browser, selector):
    script = "return [...document.querySelectorAll(arguments[0])].map((node) => node.textContent)"
    return browser.execute_script(script, selector)


def change(folder, statement, *values):
    database = sqlite3.connect(folder / "audit.sqlite")
    with database:
        database.execute(statement, values)
    database.close()


def test_an_audit_of_format_1_opens_whole(kvet, audit, tmp_path):
    done = kvet(
        "report", audit, "--json", "--csv", tmp_path / "a.csv", "--jsonl", tmp_path / "a.jsonl"
    )
    summary = json.loads(done.stdout)
    assert summary["verdicts"] == {"pass": 1, "fragile": 1, "broken": 2, "inconclusive": 0}
    assert [bad["row"] for bad in summary["bad_rows"]] == [5]
    lines = [*map(json.loads, (tmp_path / "a.jsonl").read_text().splitlines())]
    assert [line["name"] for line in lines] == ["right", "strided", "stray", "negative", "empty"]
    assert [line["result"]["verdict"] for line in lines[:4]] == [
        line["verdict"] for line in lines[:4]
    ]
    with (tmp_path / "a.csv").open(newline="") as table:
        assert [row["gate"] for row in csv.DictReader(table)] == [
            "",
            "layout",
            "memory",
            "values",
            "",
        ]
    assert (audit / "audit.sqlite").read_bytes() == (STORED / "audit-1/audit.sqlite").read_bytes()


def test_the_filters_choose_the_rows_and_the_figures(show, browser, audit):
    show(audit)
    assert "Of the 3 solutions that their source's own check accepted" in texts(browser, "li")[0]
    assert texts(browser, ".tile strong") == ["25.0%", "25.0%", "50.0%", "0.0%"]
    assert (
        len([title for title in texts(browser, "h2") if title.startswith("Failure rate by")]) == 4
    )
    assert "its solution is empty" in texts(browser, "#bad-rows")[0]

    find(browser, "#verdict").send_keys("broken")
    assert texts(browser, ".of-name") == ["stray", "negative"]
    assert texts(browser, ".tile strong") == ["0.0%", "0.0%", "100.0%", "0.0%"]
    find(browser, "#rows th button").click()
    assert texts(browser, ".of-name") == ["negative", "stray"]
    find(browser, ".bars button[title=memory]").click()
    assert texts(browser, ".of-name") == ["stray"]
    find(browser, "#reset").click()
    find(browser, "#search").send_keys("STRID")
    assert texts(browser, ".of-name") == ["strided"]


def test_a_row_opens_at_its_faulty_line(show, browser, audit):
    show(audit)
    browser.find_element("link text", "stray").click()
    line = find(browser, "dialog .faulty-line")
    assert "<= n" in line.text
    box = find(browser, "dialog .source .listing").rect
    assert box["y"] <= line.rect["y"] < box["y"] + box["height"]

    show(audit, fragment="#2")
    assert find(browser, "dialog .error-map canvas").size["width"] > 0
    roofline = find(browser, "dialog img.plot")
    script = "arguments[0].decode().then(() => arguments[1](arguments[0].naturalWidth))"
    assert browser.execute_async_script(script, roofline) > 0


def test_text_stays_text(kvet, show, browser, audit, tmp_path):
    name = f"=1+1\x1b[2J\u202e{MARKUP}"
    change(audit, "UPDATE rows SET name = ?, labels = json_set(labels, '$.model', ?)", name, name)
    change(audit, "UPDATE files SET content = content || ?", MARKUP)
    change(audit, "UPDATE results SET outcome = json_set(outcome, '$.message', ?)", name)
    show(audit, fragment="#3")
    find(browser, "dialog .listing")
    assert texts(browser, ".source code")[-1] == MARKUP
    assert texts(browser, ".of-name")[0] == f"=1+1\\u001b[2J\\u202e{MARKUP}"
    assert texts(browser, "img:not(.plot)") == [] and browser.title != "ran"

    done = kvet("report", audit, "--csv", tmp_path / "a.csv")
    assert MARKUP in done.stdout and "\x1b" not in done.stdout
    with (tmp_path / "a.csv").open(newline="") as table:
        assert all(row["name"].startswith("'=1+1") for row in csv.DictReader(table))


def test_two_audits(show, browser, audit):
    change(audit, "UPDATE rows SET key = (SELECT key FROM rows WHERE id = 1) WHERE id = 3")
    show(audit, "--compare", STORED / "audit-1")
    assert "1 verdict changed" in find(browser, ".panel p").text
    find(browser, "#before").send_keys("broken")
    assert texts(browser, ".of-name, .of-before, .of-verdict") == ["stray", "broken", "pass"]


def test_a_verdict(show, browser, verify, tmp_path):
    solution = cuda_solution("return ours.twice_unguarded(x)")
    report = verify(problem("return 2 * x"), solution)
    (tmp_path / "verdict.json").write_text("\ufeff" + json.dumps(report, indent=2))
    show(tmp_path / "verdict.json")
    finding = report.finding("memory")
    assert find(browser, "h1").text == "broken solution.py"
    assert find(browser, ".faulty-line .line-number").text == str(finding["line"])
    assert find(browser, ".finding p").text == finding["message"]

    (tmp_path / "solution.py").write_text("# moved\n" * 200 + solution)
    show(tmp_path / "verdict.json")
    assert texts(browser, ".faulty-line") == []
    assert finding["source"] in texts(browser, ".finding pre")


def test_a_campaign(show, browser, tmp_path):
    show(STORED / "campaign-1", "--out", tmp_path / "page.html")
    assert texts(browser, ".tile strong")[:2] == ["20", "50.0%"]
    assert "By class" in texts(browser, "summary")
    assert find(browser, "img.plot").get_property("naturalWidth") > 0


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("absent", "there is no absent"),
        (".", "has neither audit.sqlite nor campaigns.sqlite"),
        ("list.json", "no JSON object"),
        ("deep.json", "nested too deeply"),
        ("list.json --csv a.csv", "--csv is for"),
        ("audit --compare .", "no folder of an audit's results"),
        ("audit --csv audit/audit.sqlite", "it is an input"),
        ("newer", "its format is 2"),
    ],
)
def test_refusals(kvet, audit, tmp_path, words, cause):
    (tmp_path / "list.json").write_text("[]")
    (tmp_path / "deep.json").write_text("[" * 100_000)
    change(shutil.copytree(audit, tmp_path / "newer"), "PRAGMA user_version = 2")
    done = kvet("report", *words.split(), cwd=tmp_path)
    assert (done.returncode, cause in done.stderr) == (2, True), done.stderr
    assert not [*tmp_path.glob("**/*.html")]

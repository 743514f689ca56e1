"""benchmarks/audit_faults.py does the same with more kills, and on any source."""

import pytest
from audit_faults import in_isolation, kill_at_random
from audit_support import QUICK, finish, quick_rows, start_audit, stored, without_times, write_rows
from support import processes_marked


def test_a_disturbed_audit_ends_as_a_calm_one_does(doctor, tmp_path, monkeypatch, subtests):
    (tmp_path / "sources").mkdir()
    rows = [*quick_rows(24)]
    for number, row in enumerate(rows):
        (tmp_path / f"sources/{number}.py").write_text(row.pop("solution"))
        row["solution_file"] = f"sources/{number}.py"
    words = [write_rows(tmp_path / "table.jsonl", rows), *QUICK]
    assert finish(start_audit(words, tmp_path / "calm"))["verdicts"]["broken"] == 6
    calm = without_times(stored(tmp_path / "calm"))

    with subtests.test("kills"):
        monkeypatch.setenv("LD_LIBRARY_PATH", str(tmp_path), prepend=":")  # marks its processes
        kill_at_random([*words, "--jobs", 1], tmp_path / "killed", kills=3)
        assert without_times(stored(tmp_path / "killed")) == calm
        assert processes_marked(tmp_path) == []
    with subtests.test("a full disk"):
        in_isolation("disk", [*words, "--jobs", 1], tmp_path / "full")
        assert without_times(stored(tmp_path / "full")) == calm
    with subtests.test("a Ray node"):
        pytest.importorskip("ray")
        in_isolation("node", words, tmp_path / "ray")
        assert without_times(stored(tmp_path / "ray")) == calm

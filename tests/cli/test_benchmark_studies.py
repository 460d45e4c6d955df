import runpy
from pathlib import Path

import pytest
import yaml
from studies import RETURN, call_main, write_run

from mlagents_rcgvf.cli.compare import command

ROOT = Path(__file__).parents[2]
RUNNER = runpy.run_path(str(ROOT / "benchmarks" / "study"))
STUDIES = RUNNER["read_studies"]()
OPTIONAL_PACKAGES = {"mywayhome": "vizdoom", "pointmaze": "gymnasium_robotics"}


class Checked(Exception):
    pass


@pytest.mark.parametrize("name", STUDIES)
def test_every_study_expands_to_valid_variants(name, tmp_path, monkeypatch):
    def check_only(todo, variants, *_):
        command._validate_variants(variants)
        raise Checked

    if name in OPTIONAL_PACKAGES:
        pytest.importorskip(OPTIONAL_PACKAGES[name])
    monkeypatch.chdir(ROOT)
    monkeypatch.setattr(command, "_train_jobs", check_only)
    for words in STUDIES[name].commands:
        with pytest.raises(Checked):
            call_main(*words, "--out", tmp_path)


def test_every_task_has_a_study():
    table = yaml.safe_load((ROOT / "benchmarks" / "studies.yaml").read_bytes())
    assert {study["task"] for study in table["studies"].values()} == table["tasks"].keys()


def test_every_study_has_results():
    assert not [name for name in STUDIES if not (ROOT / "benchmarks/results" / name).is_dir()]


def test_without_a_name_it_lists_the_studies(capsys):
    RUNNER["main"]([])
    assert {"pyramids", "lock-paper"} <= set(capsys.readouterr().out.splitlines())


def test_results_hold_the_runs_and_the_means_of_charts(tmp_path):
    runs, kept = tmp_path / "runs", tmp_path / "kept"
    write_run(runs / "a" / "seed-100", [1, 2, 6])
    (runs / "report.csv").write_text("rows")
    RUNNER["save_results"](runs, RUNNER["Charts"](2000, [RETURN]), kept)
    assert (kept / "runs.csv").read_text() == "rows"
    assert (kept / "charts.csv").read_text().splitlines()[1:] == [
        f"a,100,{RETURN},2000,1.5",
        f"a,100,{RETURN},3000,6",
    ]

import os
import re
from html.parser import HTMLParser

import numpy as np
import pytest
import yaml
from studies import (
    RETURN,
    call_main,
    get_error_line,
    read_report_csv,
    run_rcgvf,
    write_events,
    write_run,
)

from mlagents_rcgvf.cli.report import fonts, plots
from mlagents_rcgvf.cli.report.labels import LABEL_SIZE, place_labels
from mlagents_rcgvf.cli.report.runs import find_runs
from mlagents_rcgvf.cli.report.statistics import compute_band
from mlagents_rcgvf.cli.report.tables import format_console_table


class Page(HTMLParser):
    def __init__(self, directory):
        super().__init__()
        self.tags, self.texts, self.sources = set(), [], []
        self.feed((directory / "report.html").read_text("utf-8"))

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.sources += [value for name, value in attributes if name.endswith(("src", "href"))]

    def handle_data(self, text):
        self.texts.append(text)


def parse_table(output):
    return {cells[0]: cells[1:] for cells in (re.split(" {2,}", x) for x in output.splitlines())}


def test_scores_match_known_values(tmp_path):
    quick = [[1.7, 2, 2], [0, 2, 2], [0, 2, 1], [0, 0, 2], [0, 0, 0]]
    slow = [[0, 0, 2], [0, 0, 2], [0, 0, 0], [0, 0, 0], [0, 0, 0]]
    for name, runs in (("quick", quick), ("slow", slow)):
        for seed, returns in enumerate(runs):
            write_run(tmp_path / f"{name}_seed{seed}", returns)
    rows = parse_table(run_rcgvf("report", tmp_path, "--target", 1.7, check=True).stdout)
    assert rows["quick"][:5] == ["5", "4 of 5", "2,000", "1.00", "3"]
    assert rows["quick"][5].startswith("0.980 (")  # 14.7 in 15 summaries.
    assert rows["slow"][:5] == ["5", "2 of 5", "unsolved", "unsolved", "2"]
    assert rows["slow"][6] == "could be luck (p = 0.13)"  # 34 of the 252 splits.
    columns = ("run", "reached", "steps_to_target", "minutes_to_target", "held_at_end")
    assert [tuple(row[c] for c in (*columns, "final_return")) for row in read_report_csv(tmp_path)][
        :5
    ] == [
        ("quick_seed0", "yes", "1000", "0.50", "yes", "1.9"),
        ("quick_seed1", "yes", "2000", "1.00", "yes", "1.333"),
        ("quick_seed2", "yes", "2000", "1.00", "no", "1"),
        ("quick_seed3", "yes", "3000", "1.50", "yes", "0.6667"),
        ("quick_seed4", "no", "", "", "no", "0"),
    ]


def test_complete_separation_is_significant_only_with_enough_seeds(tmp_path, capsys):
    for seeds, verdict in ((3, "too few seeds to tell (needs 4 each)"), (4, "lower (p = 0.029)")):
        for seed in range(seeds):
            write_run(tmp_path / "good" / f"seed-{seed}", [-1, 5 + seed])
            write_run(tmp_path / "bad" / f"seed-{seed}", [-1, -seed])
        assert call_main("report", tmp_path) == 0
        assert parse_table(capsys.readouterr().out)["bad"][-1] == verdict
        assert any("Too few seeds" in text for text in Page(tmp_path).texts) == (seeds == 3)
    assert read_report_csv(tmp_path)[-1]["final_return"] == "-2"


def test_one_last_summary_does_not_rank_the_runs(tmp_path):
    write_run(tmp_path / "lucky", [0] * 49 + [2])
    write_run(tmp_path / "steady", [0] * 20 + [1] * 29 + [0])
    assert call_main("report", tmp_path) == 0
    finals = [(row["run"], row["final_return"]) for row in read_report_csv(tmp_path)]
    assert finals == [("steady", "0.8"), ("lucky", "0.4")]


def test_corrupt_file_and_unscored_run_are_reported(tmp_path, capsys):
    write_run(tmp_path / "whole", [1])
    file = write_events(tmp_path / "cut" / "Game", [(1, 1, 1.0)])
    file.write_bytes(file.read_bytes()[:-9])
    assert call_main("report", tmp_path) == 0
    for text in (capsys.readouterr().out, "".join(Page(tmp_path).texts)):
        assert f"{file} is truncated or corrupt" in text
        assert "Too few episodes ended to score cut." in text
    assert [row["damaged_files"] for row in read_report_csv(tmp_path)] == ["", file.name]


def test_a_name_that_the_console_cannot_show_is_escaped(tmp_path):
    write_run(tmp_path / "迷路", [1])
    console = os.environ | {"PYTHONIOENCODING": "cp1252"}
    assert r"\u8ff7\u8def" in run_rcgvf("report", tmp_path, env=console, check=True).stdout


def test_names_are_escaped_and_the_page_is_self_contained(tmp_path):
    names = ["<b>bold", "=SUM(A1)", "two  words", r"_$\bad{$", '"><script>']
    for name in names:
        values = {RETURN: 1, "Policy/Curiosity Reward": 2, "Policy/Extrinsic Reward": 1}
        write_events(tmp_path / name / "@<i>", [(1, 1, values)])
    write_events(tmp_path / "silent" / "@<i>", [(1, 1, 0.5)], tag="Policy/Entropy")
    assert call_main("report", tmp_path, "--target", 1) == 0
    page, rows = Page(tmp_path), {row["variant"]: row for row in read_report_csv(tmp_path)}
    assert set(names) <= set(page.texts) and not page.tags & {"b", "i", "script"}
    assert "svg" in page.tags and all(source.startswith("#") for source in page.sources)
    assert {path.name[5:-4] for path in tmp_path.glob("*.png")} == {
        "return-by-steps",
        "return-by-minutes",
        "curiosity-reward",
    }
    assert rows.keys() == {*names, "'=SUM(A1)", "silent"} - {"=SUM(A1)"}
    assert (rows["silent"]["behavior"], rows["silent"]["reached"]) == ("'@<i>", "no")


def test_the_bonus_its_share_and_coverage_are_charted(tmp_path, monkeypatch):
    charted = {}

    def draw(chart, lines, *_):
        charted[chart.name] = [(line.number, line.name, *line.band.mean) for line in lines]
        return "", b""

    monkeypatch.setattr(plots, "draw_chart", draw)
    write_run(tmp_path / "none", [9])
    for seed in (0, 1):
        gvf = {"Bonus Paid": 0.25, "Bonus Share": seed, "Coverage": 100 + seed * 50, "Weight": 1}
        values = {f"RC-GVF/{tag}": x for tag, x in gvf.items()} | {"RC-RND/Coverage": 7}
        write_events(tmp_path / f"ours_seed{seed}" / "Game", [(1, 1, values)])
    assert call_main("report", tmp_path) == 0
    assert list(charted.items())[2:] == [
        ("RC-GVF coverage", [(2, "ours", 125)]),
        ("RC-RND coverage", [(2, "ours", 7)]),
        ("RC-GVF bonus paid", [(2, "ours", 0.25)]),
        ("RC-GVF bonus share", [(2, "ours", 0.5)]),
    ]


def test_labels_of_equal_lines_do_not_overlap():
    flat = compute_band([(np.arange(101.0), np.zeros(101))])
    xs, ys = zip(*place_labels([flat] * 12))
    assert np.diff(sorted(xs)).min() >= 100 * LABEL_SIZE and set(ys) == {0}


def test_label_avoids_other_lines():
    x = np.arange(101.0)
    bump = np.interp(x, [20, 30, 40], [0, 1, 0])
    (x0, y0), (x1, y1) = place_labels([compute_band([(x, y)]) for y in (bump, 0 * x)])
    assert 20 < x0 < 40 and 20 < x1 < 40 and y0 >= LABEL_SIZE and y1 == 0


@pytest.mark.filterwarnings("error:Glyph")
def test_names_in_any_script_render_without_missing_glyphs(tmp_path):
    names = ["迷路の探索", "Любопытство", "استكشاف", "भूलभुलैया"]
    for name in names:
        write_run(tmp_path / name, [0, 1], behavior="探検家")
    assert call_main("report", tmp_path) == 0
    # In the table, below both charts, and in the list of runs.
    assert [Page(tmp_path).texts.count(name) for name in names] == [4] * 4
    assert [fonts.normalize_if_renderable(name) for name in names[1:]] == [
        "Любопытство",
        None,
        None,
    ]
    assert fonts.normalize_if_renderable("e\u0301") == "\xe9"


def test_console_table_aligns_wide_characters():
    rows = [{"Name": "迷路探索", "N": "1"}, {"Name": "e\u0301", "N": "2"}]
    assert format_console_table(rows).splitlines() == [
        "Name      N",
        "迷路探索  1",
        "e\u0301         2",
    ]


def test_numbered_runs_are_seeds_only_if_their_configs_agree(tmp_path):
    for name, units in (("a_1", 8), ("a_2", 8), ("units_64", 64), ("units_128", 128)):
        write_run(tmp_path / name, [0])
        config = {"behaviors": {"units": units}, "env_settings": {"seed": int(name[-1])}}
        (tmp_path / name / "configuration.yaml").write_text(yaml.safe_dump(config))
    assert [(run.variant, run.seed) for run in find_runs(tmp_path)] == [
        ("a", 1),
        ("a", 2),
        ("units_64", 4),
        ("units_128", 8),
    ]
    assert [run.variant for run in find_runs(tmp_path / "a_1")] == ["a_1"]


def test_directory_without_runs_is_rejected(tmp_path, capsys):
    assert "no ML-Agents runs" in get_error_line(capsys, "report", tmp_path)


def write_win_run(directory, win_rates, mean_return):
    scalars = {RETURN: mean_return, f"{RETURN}_hist": 100, "Environment/Episode Length": 9}
    points = [(1000 * i, i, scalars | {"Arena/Success": x}) for i, x in enumerate(win_rates, 1)]
    write_events(directory / "Game", points)


def test_win_rate_ranks_variants_before_the_return(tmp_path, capsys):
    for seed in range(4):
        write_win_run(tmp_path / f"collector_seed{seed}", [0.25] * 3, 9)
        write_win_run(tmp_path / f"winner_seed{seed}", [0.25, 1, 1], 1)
    assert call_main("report", tmp_path) == 0
    rows = parse_table(capsys.readouterr().out)
    assert rows["winner"][1].startswith("75.0% (") and rows["winner"][-1] == "ranked first"
    assert rows["collector"][-1] == "lower (p = 0.029)"
    assert [row["final_win_rate"] for row in read_report_csv(tmp_path)][3:5] == ["0.75", "0.25"]
    assert (tmp_path / "Game-win-rate-by-steps.png").exists()


def test_win_rate_target_needs_a_success_statistic(tmp_path, capsys):
    write_win_run(tmp_path / "winner", [0.25, 0.8, 1], 0)
    write_run(tmp_path / "silent", [1, 1, 1])
    assert call_main("report", tmp_path, "--target", "80%") == 0
    assert "No wins are reported in silent, so 80% cannot" in capsys.readouterr().out
    assert [row["steps_to_target"] for row in read_report_csv(tmp_path)] == ["2000", ""]


@pytest.mark.parametrize("target", ["0%", "101%", "nan", "%", "many"])
def test_invalid_target_is_rejected(tmp_path, capsys, target):
    with pytest.raises(SystemExit):
        call_main("report", tmp_path, "--target", target)
    assert "must be a finite mean return, or a win rate" in capsys.readouterr().err

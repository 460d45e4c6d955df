from benchmarks.plots import Panel, draw_panels


def test_each_run_of_the_chart_is_a_line_and_the_legend_lists_what_was_run(tmp_path):
    (tmp_path / "ours").mkdir()
    (tmp_path / "ours" / "charts.csv").write_text(
        "variant,seed,chart,to_step,mean\n"
        "a,1,A/Score,10,0.5\na,1,A/Score,20,0.75\na,2,A/Score,10,0.25\na,1,A/Other,10,9\n"
    )
    figure = draw_panels(
        [Panel("Task", {"Ours": "ours", "Theirs": "not-run"}, "A/Score")], tmp_path
    )
    lines = [line.get_xydata().tolist() for line in figure.axes[0].lines]
    assert lines == [[[10, 0.5], [20, 0.75]], [[10, 0.25]]]
    assert [text.get_text() for text in figure.legends[0].texts] == ["Ours"]


def test_a_label_can_stand_for_one_variant(tmp_path):
    (tmp_path / "both").mkdir()
    (tmp_path / "both" / "charts.csv").write_text(
        "variant,seed,chart,to_step,mean\na,1,A/Score,10,0.5\nab,1,A/Score,10,0.25\n"
    )
    figure = draw_panels([Panel("Task", {"First": "both/a"}, "A/Score")], tmp_path)
    assert [line.get_xydata().tolist() for line in figure.axes[0].lines] == [[[10, 0.5]]]

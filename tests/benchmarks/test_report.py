"""A benchmark's report is fair to its figures."""

from benchmarks.report import Goal, Report, render
from benchmarks.rig import Options


def test_a_report_gives_medians_ranges_and_a_verdict_on_each_target():
    report = Report("Title")
    for ours, rival in ((1, 3), (9, 2), (2, 4)):
        report.add("ours", {"Time": ours, "Only ours": 1})
        report.add("rival", {"Time": rival})
    report.goals = [
        Goal("Rate", report.ratio("Time", "rival", "ours"), "x", 2, at_least=True),
        Goal("Time", report.ratio("Time", "ours", "rival"), "x", 1.25),
    ]
    lines = render(report).splitlines()
    assert "| Time | 2.00 (1.00 to 9.00) | 3.00 (2.00 to 4.00) |" in lines
    assert "| Only ours | 1.00 (1.00 to 1.00) |  |" in lines
    assert "| Rate | 1.50x | at least 2x | MISSED |" in lines
    assert "| Time | 0.67x | at most 1.25x | met |" in lines


def test_every_contestant_takes_every_place_in_turn():
    assert "".join(Options(scale=1, rounds=3).interleaved("abc")) == "abcbcacab"

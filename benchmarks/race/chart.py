"""The README's chart: our time and the fastest peer's, in every cell of the main race."""

from pathlib import Path

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from benchmarks.race.tables import Result, lead, mean_lead, winner

OURS, PEER, INK, FAINT = "#1769d2", "#e08a2e", "#1c2430", "#e6e9ee"
TICKS = {1e-4: "0.1 ms", 1e-3: "1 ms", 1e-2: "10 ms", 0.1: "100 ms", 1: "1 s", 10: "10 s", 100: "100 s"}


def draw(results: list[Result], path: Path) -> None:
    results = [result for result in results if lead(result)]
    sets = list(dict.fromkeys(result["data"] for result in results))
    problems = list(dict.fromkeys(result["problem"] for result in results))
    figure = Figure(figsize=(11, 1.6 + 0.27 * len(sets)), dpi=150, layout="constrained")
    figure.get_layout_engine().set(w_pad=0.15, h_pad=0.08)
    panels = figure.subplots(1, len(problems), sharex=True, sharey=True, squeeze=False)[0]
    for axes, problem in zip(panels, problems, strict=True):
        _frame(axes, problem, sets)
        for result in results:
            if result["problem"] == problem:
                _cell(axes, sets.index(result["data"]), result)
    figure.suptitle(
        f"Time to the optimum: {mean_lead(results)} faster than the fastest peer (geometric mean)",
        fontsize=14,
        fontweight="bold",
        color=INK,
    )
    _legend(figure)
    figure.savefig(path, facecolor="white")


def _frame(axes: Axes, problem: str, sets: list[str]) -> None:
    axes.set_title(problem.capitalize(), loc="left", fontsize=11, fontweight="bold", color=INK)
    axes.set_xscale("log")
    axes.xaxis.set_major_formatter(lambda seconds, _: TICKS.get(seconds, ""))
    axes.set_yticks(range(len(sets)), [name.replace(" class:", ", class ") for name in sets])
    axes.set_ylim(len(sets) - 0.4, -0.6)
    axes.grid(color=FAINT, linewidth=0.7)
    axes.set_axisbelow(True)
    axes.tick_params(which="both", length=0, labelsize=9, labelcolor=INK)
    axes.spines[:].set_visible(False)


def _cell(axes: Axes, line: int, result: Result) -> None:
    ahead = lead(result)
    ours, theirs = result["seconds"], result["seconds"] * ahead.ratio
    axes.plot([ours, theirs], [line, line], color="#c5d9f5", linewidth=5, solid_capstyle="butt")
    axes.plot(theirs, line, "o" if winner(result) else ">", color=PEER, markersize=7)
    axes.plot(ours, line, "o", color=OURS, markersize=7)
    edge = axes.get_yaxis_transform()
    axes.text(
        1.13, line, str(ahead), transform=edge, ha="right", va="center", size=9.5, weight="bold", color=INK
    )


def _legend(figure: Figure) -> None:
    entries = [
        ("o", OURS, "Hingeline, certified"),
        ("o", PEER, "fastest of LIBLINEAR, scikit-learn, Snap ML, ReHLine and Cyanure"),
        (">", PEER, "no peer got there within the cap"),
    ]
    handles = [
        Line2D([], [], marker=marker, color=colour, ls="", label=text) for marker, colour, text in entries
    ]
    figure.legend(
        handles=handles, loc="outside lower center", ncols=3, frameon=False, fontsize=9, labelcolor=INK
    )

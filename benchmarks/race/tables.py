"""Results as the rows and sentences of the benchmark page."""

import math
from statistics import geometric_mean, median
from typing import Any, NamedTuple

from benchmarks.measure import duration, megabytes, rounded

Result = dict[str, Any]

MOST_COUNTED = 50  # no cell adds more than this ratio to a mean
COLUMNS = [
    "data",
    "problem",
    "Hingeline",
    "with intercept",
    "fastest peer",
    "its time",
    "speed-up",
    "reads of X",
    "X",
    "our memory",
]


class Lead(NamedTuple):
    ratio: float
    at_least: bool  # no peer reached the goal, so the ratio is the cap's

    def __str__(self) -> str:
        """Rounded down, so that a cell that misses a target never seems to meet it."""
        decimals = 0 if self.ratio >= 20 else 1 if self.ratio >= 1 else 2
        shown = math.floor(self.ratio * 10**decimals + 1e-9) / 10**decimals
        return f"{'> ' * self.at_least}{shown:.{decimals}f}x"


def winner(result: Result) -> Result | None:
    """The fastest peer that reached the goal."""
    finishers = [peer for peer in result.get("peers", []) if peer["seconds"]]
    return min(finishers, key=lambda peer: peer["seconds"], default=None)


def lead(result: Result) -> Lead | None:
    """How many times faster we are. A fit of ours without its certificate has no lead."""
    if not result["peers"] or not result["converged"]:
        return None
    if peer := winner(result):
        return Lead(peer["seconds"] / result["seconds"], False)
    return Lead(result["peers"][0]["cap"] / result["seconds"], True)


def row(result: Result) -> list[str]:
    peer = winner(result)
    return [
        result["data"],
        result["problem"],
        duration(result["seconds"])
        + ("" if result["converged"] else f" (stopped at gap {result['gap']:.0e})"),
        duration(result["intercept_seconds"]) if "intercept_seconds" in result else "",
        peer["name"] if peer else _nobody(result["peers"]),
        duration(peer["seconds"])
        if peer
        else "".join(f"> {duration(p['cap'])}" for p in result["peers"][:1]),
        f"**{lead(result)}**" if lead(result) else "",
        rounded(result["seconds"] / result["read_seconds"]),
        megabytes(result["input_bytes"]),
        megabytes(result["peak_bytes"]),
    ]


def _nobody(peers: list[Result]) -> str:
    excesses = [peer["closest"] for peer in peers if peer["closest"] is not None]
    remarks = [f"closest {100 * min(excesses):.2g}% off"] if excesses and min(excesses) < 1 else []
    remarks += [f"{peer['name']} crashed" for peer in peers if peer["ending"] == "crashed"]
    name = peers[0]["name"] if len(peers) == 1 else "none" * bool(peers)
    return name + (f" ({'; '.join(remarks)})" if remarks else "")


def mean_lead(results: list[Result]) -> Lead:
    ratios = [min(known.ratio, MOST_COUNTED) for known in map(lead, results) if known]
    return Lead(geometric_mean(ratios), False)


def summary(results: list[Result]) -> str:
    judged = [(known, result) for result in results if (known := lead(result))]
    if not judged:
        return "No cell has both a converged fit and peer times."
    least, worst = min(judged, key=lambda pair: pair[0])
    capped = sum(known.at_least for known, _ in judged)
    middle = Lead(median(min(known.ratio, MOST_COUNTED) for known, _ in judged), False)
    counts = [sum(known.ratio >= bar for known, _ in judged) for bar in (1, 2, 3)]
    text = (
        f"Geometric mean **{mean_lead(results)}** and median **{middle}**, counting no cell as more than "
        f"{MOST_COUNTED}x. In {capped} no peer finished, so its cap counts. "
        f"Of {len(results)} cells, Hingeline wins {counts[0]}: "
        f"{counts[1]} by 2x or more, {counts[2]} by 3x or more. "
        f"The least is {least}, on {worst['data']}, {worst['problem']}."
    )
    if stopped := sum(not result["converged"] for result in results):
        text += f" The mean leaves out the {stopped} in which our fit stopped short of its certificate."
    optima = [result["optimum"] for result in results if "optimum" in result]
    if loose := sum(optimum["lower"] < optimum["upper"] * (1 - 1e-5) for optimum in optima):
        text += f" In {loose} the optimum is known to less than five digits, which can only favour the peers."
    costs = [
        result["intercept_seconds"] / result["seconds"] for result in results if "intercept_seconds" in result
    ]
    if costs:
        text += (
            f" An intercept multiplies our time by {geometric_mean(costs):.2f}, at most by {max(costs):.2f}."
        )
    return text

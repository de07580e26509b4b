"""Write the kept results into the benchmark page's tables and the README's chart."""

import argparse
import re
from pathlib import Path

from benchmarks.measure import table_head, table_row
from benchmarks.race import chart, results, tables


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--results", type=Path, default=results.DEFAULT_PATH)
    parser.add_argument("--docs", type=Path, default=Path("docs"))
    arguments = parser.parse_args()
    kept = results.read(arguments.results)
    if not kept["groups"]:
        parser.error(f"{arguments.results} holds no results. Run `python -m benchmarks.race` first.")
    page = arguments.docs / "benchmarks.md"
    text = _filled(page.read_text(), "machine", _machine(kept["machine"]))
    for name, group in kept["groups"].items():
        text = _filled(text, name, _section(group))
    page.write_text(text)
    if "main" in kept["groups"]:
        chart.draw(list(kept["groups"]["main"]["cells"].values()), arguments.docs / "race.png")


def _machine(machine: dict) -> str:
    versions = ", ".join(f"{name} {version}" for name, version in machine["versions"].items())
    return f"Measured on {machine['cores']} cores ({machine['processor']}), with {versions}."


def _section(group: dict) -> str:
    cells = list(group["cells"].values())
    table = "\n".join([table_head(tables.COLUMNS), *(table_row(tables.row(cell)) for cell in cells)])
    summary = f"{tables.summary(cells)} No peer's run may take over {group['cap']:g} s."
    return "\n\n".join(filter(None, [summary, table, group.get("note")]))


def _filled(page: str, name: str, content: str) -> str:
    """The page with `content` between `<!-- name -->` and `<!-- /name -->`."""
    opening, closing = f"<!-- {name} -->", f"<!-- /{name} -->"
    filled, count = re.subn(
        f"(?s){opening}.*?{closing}", lambda _: f"{opening}\n\n{content}\n\n{closing}", page
    )
    if count != 1:
        raise ValueError(f"The page needs one pair of {opening} and {closing} markers.")
    return filled


if __name__ == "__main__":
    main()

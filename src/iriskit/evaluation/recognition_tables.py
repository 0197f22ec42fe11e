"""An evaluation's summary as rows of text."""

from collections.abc import Mapping
from typing import Any

from iriskit.evaluation.metrics import Estimate

_TITLES = {
    "eer": "EER",
    "fnmr_at_1e-3": "FNMR at FMR 1e-3",
    "fnmr_at_1e-4": "FNMR at FMR 1e-4",
    "fnmr_at_default": "FNMR at the default threshold",
    "false_matches_at_default": "False matches at the default",
    "d_prime": "d'",
    "rank_1": "Rank-1",
    "fnmr_at_stated_1e-6": "FNMR at a stated 1e-6",
    "fnmr_at_stated_1e-9": "FNMR at a stated 1e-9",
}
_PAIRS = "{genuine_pairs:,} genuine, {impostor_pairs:,} impostor"
Summaries = Mapping[str, Mapping[str, Any]]


def systems_table(systems: Summaries) -> list[list[str]]:
    """Give each system a column."""
    columns = list(systems.values())
    return [
        *([["System", *systems]] if len(systems) > 1 else []),
        ["Encoder", *(column["encoder"] for column in columns)],
        ["Images", *map("{images:,} of {eyes:,} eyes, {subjects:,} subjects".format_map, columns)],
        ["Pairs", *map(_PAIRS.format_map, columns)],
        ["Failures to encode", *map(_failures, columns)],
        *_figure_rows(systems),
    ]


def differences_table(differences: Summaries) -> list[list[str]]:
    return [["Paired difference", *differences], *_figure_rows(differences)]


def groups_table(title: str, groups: Summaries) -> list[list[str]]:
    shown = [name for name in ("eer", "fnmr_at_1e-4", "fnmr_at_stated_1e-6") if any(g[name] for g in groups.values())]
    rows = [[title, "Pairs", *(_TITLES[name] for name in shown), "FMR at the common threshold", "FNMR there"]]
    for label, group in groups.items():
        common = (group["at_common_threshold"][name] for name in ("fmr", "fnmr"))
        rates = ("-" if rate is None else f"{rate:.3%}" for rate in common)
        rows.append([label, _PAIRS.format_map(group), *(_cell(group, name) for name in shown), *rates])
    return rows


def _failures(summary: Mapping[str, Any]) -> str:
    count = summary["failures_to_encode"]
    return f"{count} ({count / summary['images']:.2%}), counted as misses"


def _figure_rows(columns: Summaries) -> list[list[str]]:
    rows = [[title, *(_cell(column, name) for column in columns.values())] for name, title in _TITLES.items()]
    return [row for row in rows if set(row[1:]) != {"-"}]


def _cell(summary: Mapping[str, Any], name: str) -> str:
    if not isinstance(value := summary.get(name), dict):
        return "-" if value is None else str(value)
    return Estimate(**value).plain() if name == "d_prime" else Estimate(**value).percent()

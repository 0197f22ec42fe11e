"""What `iriskit.evaluate` returns."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import combinations
from pathlib import Path
from typing import Any

from iriskit.datasets.captures import Source
from iriskit.evaluation.metrics import Estimate
from iriskit.evaluation.recognition_tables import differences_table, groups_table, systems_table
from iriskit.evaluation.score_files import score_files
from iriskit.evaluation.scores import Scores, within_sets
from iriskit.evaluation.system import System
from iriskit.support.errors import IrisError
from iriskit.support.files import holds_content, write_file

PLOT_STARTS = {".svg": b"<?xml", ".pdf": b"%PDF"}


@dataclass(frozen=True, eq=False)
class Evaluation:
    """The error rates of one system or several, on the same pairs. Rates are fractions.

    The `write_` methods make files that only their owner can read.

    Attributes:
        systems: Each system by its name, with its own `scores`, `figures` and `failures`.
        labels: For each column in `by`, every capture's value.

    Example:
        >>> _ = Path("ours.csv").write_text("a,b,genuine,distance\\nx,y,1,0.1\\nx,z,0,0.4")
        >>> iriskit.evaluate(score_files="ours.csv").scores.genuine.tolist()
        [0.1]
    """

    systems: Mapping[str, System]
    labels: Mapping[str, Sequence[str]] = field(default_factory=dict, repr=False)

    @property
    def first(self) -> System:
        """The first system, which is usually the only one."""
        return next(iter(self.systems.values()))

    @property
    def scores(self) -> Scores:
        """The first system's distances: `scores.genuine` and `scores.impostor` are arrays."""
        return self.first.scores

    @property
    def figures(self) -> dict[str, Estimate]:
        """The first system's figures, such as `eer`, each with `value`, `low` and `high`."""
        return self.first.figures

    def difference(self, system: str, baseline: str) -> dict[str, Estimate]:
        """Compare two systems by the paired bootstrap: both get the same draws of subjects.

        Args:
            system: A name in `systems`.
            baseline: Another.

        Returns:
            Each figure of `system` minus that of `baseline`, with `value`, `low` and `high`.

        Raises:
            IrisError: There is no such system.

        Example:
            >>> _ = Path("ours.csv").write_text("a,b,genuine,distance\\nx,y,1,0.1\\nx,z,0,0.4")
            >>> result = iriskit.evaluate(score_files=["ours.csv", "ours.csv"])
            >>> result.difference("ours (2)", "ours")["eer"].value
            0.0
        """
        if unknown := {system, baseline} - self.systems.keys():
            raise IrisError(f"{unknown.pop()}: no such system; use {', '.join(self.systems)}")
        ours, theirs = self.systems[system].replicates, self.systems[baseline].replicates
        return {name: Estimate.of(ours[name] - theirs[name]) for name in ours if name in theirs}

    def summary(self) -> dict[str, Any]:
        """Give the results as plain data.

        Returns:
            What `iriskit evaluate --json` prints.

        Example:
            >>> _ = Path("ours.csv").write_text("a,b,genuine,distance\\nx,y,1,0.1\\nx,z,0,0.4")
            >>> iriskit.evaluate(score_files="ours.csv").summary()["genuine_pairs"]
            1
        """
        if len(self.systems) == 1:
            return dict(*self._summaries.values())
        return {"systems": self._summaries, "differences": self._differences}

    def tables(self) -> list[list[list[str]]]:
        """Give the results as text.

        Returns:
            The rows of each table that the command prints: the systems, any differences, and any groups.

        Example:
            >>> _ = Path("ours.csv").write_text("a,b,genuine,distance\\nx,y,1,0.1\\nx,z,0,0.4")
            >>> iriskit.evaluate(score_files="ours.csv").tables()[0][2]
            ['Pairs', '1 genuine, 1 impostor']
        """
        tables, several = [systems_table(self._summaries)], len(self.systems) > 1
        if several:
            tables.append(differences_table(self._differences))
        for name, summary in self._summaries.items():
            for column, groups in summary.get("by", {}).items():
                tables.append(groups_table(f"{name}, by {column}" if several else f"By {column}", groups))
        return tables

    def write_scores(self, path: Source, score_format: str = "csv", *, overwrite: bool = False) -> list[Path]:
        """Write every pair's score.

        Args:
            path: The file. Where a format takes several, their names are made from it.
            score_format: "csv", "bob" or "pyeer".
            overwrite: Whether to replace a file with other content.

        Returns:
            The files' paths.

        Raises:
            IrisError: The file cannot be written, or other content is there.

        Example:
            >>> _ = Path("ours.csv").write_text("a,b,genuine,distance\\nx,y,1,0.1\\nx,z,0,0.4")
            >>> [path.name for path in iriskit.evaluate(score_files="ours.csv").write_scores("s.txt", "pyeer")]
            ['s.genuine.txt', 's.impostor.txt']
        """
        files = score_files(Path(path), score_format, {name: system.scores for name, system in self.systems.items()})
        # Taken names come first, so that a refusal leaves no new file behind.
        for name in sorted(files, key=holds_content, reverse=True):
            write_file(name, files[name], private=True, overwrite=overwrite)
        return list(files)

    def write_plot(self, path: Source, *, overwrite: bool = False) -> None:
        """Write the systems' DET curves as a vector plot.

        Args:
            path: A name that ends in .svg or .pdf.
            overwrite: Whether to replace a file with other content.

        Raises:
            IrisError: The file cannot be written, or other content is there.

        Example:
            >>> _ = Path("ours.csv").write_text("a,b,genuine,distance\\nx,y,1,0.1\\nx,z,0,0.4")
            >>> iriskit.evaluate(score_files="ours.csv").write_plot("det.svg")
        """
        from iriskit.evaluation.recognition_report import det_curves
        from iriskit.evaluation.report import vector_file

        content = vector_file(det_curves(self.systems), plot_suffix(Path(path))[1:])
        write_file(Path(path), content, private=True, overwrite=overwrite)

    def write_report(self, path: Source, *, overwrite: bool = False) -> None:
        """Write one HTML page. It shows the images of the worst pairs.

        Args:
            path: The file.
            overwrite: Whether to replace a file with other content.

        Raises:
            IrisError: The file cannot be written, or other content is there.

        Example:
            >>> _ = Path("ours.csv").write_text("a,b,genuine,distance\\nx,y,1,0.1\\nx,z,0,0.4")
            >>> iriskit.evaluate(score_files="ours.csv").write_report("report.html")
        """
        from iriskit.evaluation.recognition_report import recognition_report

        write_file(Path(path), recognition_report(self.systems, self.tables()), private=True, overwrite=overwrite)

    @cached_property
    def _summaries(self) -> dict[str, dict[str, Any]]:
        def by_column(system: System) -> dict[str, Any]:
            groups = {column: system.group_summaries(labels) for column, labels in self.labels.items()}
            return {"by": groups} if groups else {}

        return {name: system.summary() | by_column(system) for name, system in self.systems.items()}

    @cached_property
    def _differences(self) -> dict[str, dict[str, Any]]:
        return {
            f"{later} minus {earlier}": {name: vars(value) for name, value in self.difference(later, earlier).items()}
            for earlier, later in combinations(self.systems, 2)
        }


def plot_suffix(path: Path) -> str:
    if path.suffix.lower() not in PLOT_STARTS:
        raise IrisError(f"{path}: a plot's name must end in {' or '.join(PLOT_STARTS)}")
    return path.suffix.lower()


def pooled(sets: Sequence[Evaluation]) -> Evaluation:
    """Pool all-pairs evaluations of the same systems on other subjects, with no pairs between the sets."""

    def pool(parts: Sequence[System]) -> System:
        failures = [failure for part in parts for failure in part.failures]
        return replace(parts[0], scores=within_sets([part.scores for part in parts]), failures=failures)

    return Evaluation({name: pool([result.systems[name] for result in sets]) for name in sets[0].systems})

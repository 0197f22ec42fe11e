"""The HTML report of a compression study."""

from collections import defaultdict

import numpy as np

from iriskit.api.encoders import load_encoder
from iriskit.compression.codecs import CODECS
from iriskit.core.impostors import DEFAULT_FMR
from iriskit.evaluation import report
from iriskit.evaluation.compression import ORIGINAL, CompressionStudy, plain_codec
from iriskit.evaluation.recognition_report import distributions

_CURVES = (
    ("bpp", "psnr", "PSNR in dB"),
    ("bpp", "ms_ssim", "MS-SSIM"),
    ("bytes", "fnmr_at_1e-4_against_intact", "FNMR at FMR 1e-4, against intact references"),
)


def compression_report(study: CompressionStudy) -> bytes:
    parts = [report.table(study.table(), header=True), report.heading("Rate curves")]
    by_codec = defaultdict(list)
    for row in study.summary()["settings"]:
        if row["codec"] != ORIGINAL and "bytes" in row:
            by_codec[row["codec"]].append(row)
    for x, y, label in _CURVES:
        axes = report.new_axes(x, label)
        for codec, rows in by_codec.items():
            if x == "bytes" or CODECS[plain_codec(codec)].keeps_frame:
                axes.plot(
                    *np.array(sorted((row[x], np.nan if row[y] is None else row[y]) for row in rows)).T,
                    "o-",
                    label=codec,
                )
        parts.append(report.plot(axes, label))
    threshold = load_encoder("gabor").scheme.impostors.threshold(DEFAULT_FMR)
    for setting, outcomes in study.outcomes.items():
        parts.append(
            report.heading(
                f"{setting.codec}, at most {setting.max_bytes:,} bytes" if setting.max_bytes else setting.codec
            )
        )
        if outcomes[0].picture is not None:
            parts.append(report.pictures([outcomes[0].picture], study.captures[0].path.name))
        if pairs := study.pairs[setting]["network"]:
            parts.append(report.plot(distributions(pairs, threshold), "Distances with both images so treated"))
    return report.page("Iris compression report", parts)

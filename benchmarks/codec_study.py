"""The compression study of Jalilian, Hofbauer and Uhl, on Interval and IITD.

usage: python benchmarks/codec_study.py [CODEC...]

It takes about two core-hours. Naming codecs renews their rows and keeps the others.
"""

import json
import sys

from common import HERE, captures, save

from iriskit.evaluation.compression import evaluate_compression


def main(codecs):
    kept = HERE / "results" / "codec_study.json"
    for name in ("iitd", "interval"):
        summary = evaluate_compression(captures(name), codecs).summary()
        results = json.loads(kept.read_text()) if kept.exists() else {}
        rows = [*results.get(name, {}).get("settings", []), *summary["settings"]]
        summary["settings"] = list({(row["codec"], row["max_bytes"]): row for row in rows}.values())
        save("codec_study", results | {name: summary})


if __name__ == "__main__":
    main(sys.argv[1:])

"""Our two enhancers on LOL's test pairs, and the default one in front of a COCO detector.

python benchmarks/enhancer_scores.py DATA   # It holds lol and bdd100k.
"""

import sys
from collections.abc import Callable
from pathlib import Path

from torch import Tensor

from n2d3_book.restoration import plain_control
from n2d3_book.tables import tables_folder
from n2d3_core.datasets import read_dataset
from n2d3_core.evaluation import reports
from n2d3_core.evaluation.scoring import CONTROLS, UNTRANSLATED, Scorer, applying, untranslated
from n2d3_core.inference.pictures import enhancer
from n2d3_core.media import atomic
from n2d3_core.ops.devices import pick_device
from n2d3_core.progress import bars


def main(data: Path) -> None:
    device = pick_device()
    functions: dict[str, Callable[[Tensor], Tensor]] = {
        "plain control": plain_control,
        "fast, zero steps": enhancer("fast", steps=0),
        "fast": enhancer("fast"),
        "learnt, no denoiser": enhancer(denoise=0),
        "learnt, five steps": enhancer(steps=5),
        "learnt": enhancer(),
    }
    methods = {name: applying(function, device) for name, function in functions.items()}
    lol = Scorer(read_dataset("lol", data / "lol"), ["psnr", "ssim", "lpips"], device, bars)
    tables = {"lol": lol.compare(CONTROLS | methods)}

    streets = read_dataset("bdd100k", data / "bdd100k")
    scorer = Scorer(streets, ["detector"], device, bars)
    seen = scorer.observe({UNTRANSLATED: untranslated, "learnt": methods["learnt"]})
    # Settings were chosen on every second frame, from the first.
    parts = {"bdd100k": streets.test.night, "bdd100k, other half": streets.test.night[1::2]}
    for part, paths in parts.items():
        tables[part] = scorer.score({row: {p: seen[row][p] for p in paths} for row in seen})
    for part, scores in tables.items():
        print(part, reports.describe(scores), sep="\n")
    stored = {part: reports.to_json(scores) for part, scores in tables.items()}
    atomic.write_json(tables_folder() / "enhancer_scores.json", stored)


if __name__ == "__main__":
    main(Path(sys.argv[1]))

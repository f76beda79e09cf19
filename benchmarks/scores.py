"""Score model files on BDD100K's val split, beside the untranslated frames and a gamma curve.

python benchmarks/scores.py data/bdd100k shipped=n2d3_core/models/night_to_day.safetensors
"""

import json
import sys
from dataclasses import asdict

from n2d3_core.datasets import read_dataset
from n2d3_core.evaluation.scoring import Method, Scorer, gamma, untranslated
from n2d3_core.io.devices import pick_device
from n2d3_core.progress import ProgressBars
from n2d3_core.workflows.inference import open_translator


def main(data_root: str, *named_models: str) -> None:
    data, device = read_dataset("bdd100k", data_root), pick_device()
    methods: dict[str, Method] = {"untranslated": untranslated, "gamma 0.45": gamma}
    for named in named_models:
        name, path = named.split("=", 1)
        methods[name] = open_translator(path, device)
    scorer = Scorer(data.test.day, data.boxes, device, dinov2=True, progress=ProgressBars().track)
    seen = {name: scorer.observe(data.test.night, method, name) for name, method in methods.items()}
    parts = {"all": slice(None), "tuning half": slice(0, None, 2), "other half": slice(1, None, 2)}
    results = {
        label: asdict(scorer.score({name: pictures[part] for name, pictures in seen.items()}))
        for label, part in parts.items()
    }
    print(json.dumps(results, indent=1))


if __name__ == "__main__":
    main(*sys.argv[1:])

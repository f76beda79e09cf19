"""`n2d3 evaluate`."""

import json
import sys
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from n2d3_core.cli.shared import app, name_left_out


@app.command
def evaluate(
    results: Path,
    /,
    *,
    dataset: str,
    data_root: Path | None = None,
    scores: str = "default",
    segmenter: Path | None = None,
    inception_weights: Path | None = None,
    partial: bool = False,
    as_json: Annotated[bool, Parameter(name="--json")] = False,
    device: str = "auto",
) -> None:
    """Score any method's results, beside the night pictures as they are and a gamma curve.

    Args:
        results: A folder with a result for each held-out night picture, under its name.
        dataset: bdd100k, alderley, gardens-point, webcams, bdd10k, bdd10k-small, lol, pairs,
            samples, folder, or your own reader as file.py:NAME.
        data_root: The data set's own folder. Default: $N2D3_DATA/<dataset>, else data/<dataset>.
        scores: Some of inception,dinov2,clip,objects,detector,psnr,lpips,ssim,webcam,sift,miou;
            or all; or default, which leaves out the costly clip and detector.
        segmenter: For mIoU: a segmenter of ours, or a Cityscapes model as ONNX.
        inception_weights: pt_inception-2015-12-05-6726825d.pth, for the standard FID and KID.
        partial: Score the results that are there, if some are missing.
        as_json: Print JSON and not a table.
        device: auto, cpu, mps, cuda or cuda:N.
    """
    from n2d3_core.evaluation import reports
    from n2d3_core.experiments import evaluating
    from n2d3_core.progress import bars

    options = scores, segmenter, inception_weights, partial, device, bars
    scored = evaluating.evaluate(results, dataset, data_root, *options)
    print(json.dumps(reports.to_json(scored), indent=2) if as_json else reports.describe(scored))
    name_left_out(scored.unreadable)
    if not scored.protocol:
        sys.exit("n2d3: nothing could be scored")

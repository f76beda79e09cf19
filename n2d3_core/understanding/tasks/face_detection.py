"""A box around each face. `understanding.detection` says how boxes, targets and outputs look."""

from collections.abc import Callable, Sequence

import cv2
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from n2d3_core.datasets import composites, faces
from n2d3_core.datasets.face_windows import FaceStream
from n2d3_core.datasets.layout import Example
from n2d3_core.evaluation.precision import AveragePrecision
from n2d3_core.media.tensors import without_autocast
from n2d3_core.ops.boxes import area, box_iou, centres_and_sides, giou_loss, has_area
from n2d3_core.ops.resizing import resize
from n2d3_core.understanding.config import UniPriorConfig
from n2d3_core.understanding.detection import cell_centres, ignored_boxes, one_pixel
from n2d3_core.understanding.dsfd import DualShot
from n2d3_core.understanding.fpn import FPN
from n2d3_core.understanding.head import Head
from n2d3_core.understanding.tasks import FAST, Task

_LEAST_SCORE = 0.01
_MOST_CANDIDATES, _MOST_FACES = 5000, 750
_OVERLAP, _AGREEMENT = 0.3, 0.5
_STRIDES = (8, 16, 32)
_CELLS_ON_A_FACE = 2.5, 7  # A level takes the faces whose side spans this many of its cells.
_CENTRE = 0.6  # The share of a face's side in which cells answer for it.


class Detector(Head):
    def infer(self, network: Callable[[Tensor], Tensor], pictures: Tensor) -> Tensor:
        """Candidates from three sizes, one of them mirrored: a face may suit only one."""
        smaller, half = (shrunk(pictures, round(x * max(pictures.shape[2:]))) for x in (0.7, 0.5))
        logit, left, top, right, bottom = network(smaller.flip(3))[..., :5].unbind(-1)
        mirrored = torch.stack([logit, 1 - right, top, 1 - left, bottom], -1)
        return torch.cat([network(pictures)[..., :5], mirrored, network(half)[..., :5]], 1)

    @without_autocast()
    def postprocess(self, output: Tensor, size: Sequence[int]) -> Tensor:
        """Faces (N, 5) on the CPU, the surest first: x1, y1, x2, y2 in pixels, and a score."""
        scores, order = output[:, 0].sigmoid().topk(min(len(output), _MOST_CANDIDATES))
        boxes = output[order, 1:5].clamp(0, 1).cpu() * torch.tensor([*size[::-1], *size[::-1]])
        likely = (scores.cpu() >= _LEAST_SCORE) & has_area(boxes)
        boxes, scores = boxes[likely], scores.cpu()[likely]
        rectangles = torch.cat([boxes[:, :2], boxes[:, 2:] - boxes[:, :2]], 1)
        survivors = cv2.dnn.NMSBoxes(rectangles.tolist(), scores.tolist(), 0, _OVERLAP)
        kept = torch.tensor(survivors[:_MOST_FACES], dtype=torch.long)
        # Box voting: each face is the mean of the candidates that agree with it.
        votes = (box_iou(boxes[kept], boxes) >= _AGREEMENT) * scores**2
        return torch.cat([votes @ boxes / votes.sum(1, keepdim=True), scores[kept, None]], 1)

    def contrast_anchors(
        self, similarity: Tensor, targets: Tensor, grid: tuple[int, int]
    ) -> Tensor:
        """The token at the centre of the largest face."""
        areas = area(targets) * has_area(targets)
        largest = targets[torch.arange(len(targets), device=targets.device), areas.argmax(1)]
        x, y = centres_and_sides(largest)[0].T
        row, column = ((at * n).long().clamp(0, n - 1) for at, n in ((y, grid[0]), (x, grid[1])))
        fallback = super().contrast_anchors(similarity, targets, grid)
        return torch.where(areas.amax(1) > 0, row * grid[1] + column, fallback)


class DualShotDetector(DualShot, Detector):
    """The paper's."""


class LightDetector(Detector):
    """Ours: it has no anchor boxes, and its levels share a head, so a few faces teach every size.

    Cells near a face's centre give the distances to its four sides (Tian et al., 2019), and their
    score learns how well that box fits.
    """

    def __init__(self, channels: Sequence[int], width: int) -> None:
        super().__init__()
        self.pyramid = FPN(channels[1:], width)  # As model files name it.
        last = nn.Conv2d(width, 5, 3, padding=1)
        nn.init.normal_(last.weight, std=0.005)
        last.bias = nn.Parameter(torch.tensor([-4.0, 0.7, 0.7, 0.7, 0.7]))
        # No batch norm, whose statistics would be those of no one level.
        self.shared = nn.Sequential(nn.Conv2d(width, width, 3, padding=1), nn.ReLU(), last)

    def forward(self, stages: Sequence[Tensor]) -> Tensor:
        """Rows of logit, box, the cell's centre and size, and its level."""
        rows = []
        for level, maps in enumerate(self.pyramid(stages[1:])):
            logits, logs = self.shared(maps).flatten(2).mT.float().split((1, 4), 2)
            centres, cell = cell_centres(maps), _STRIDES[level] * one_pixel(stages)
            sides = logs.clamp(max=4).exp() * torch.cat([-cell, cell])
            about = F.pad(torch.cat([centres, cell.expand_as(centres)], 1), (0, 1), value=level)
            boxes = centres.repeat(1, 2) + sides
            rows.append(torch.cat([logits, boxes, about.expand(len(maps), -1, -1)], 2))
        return torch.cat(rows, 1)

    def loss(self, outputs: Tensor, targets: Tensor) -> Tensor:
        cells = outputs[0, :, 5:].detach()
        owner, shares = _assign(cells, targets)
        wanted = targets.gather(1, owner[..., None].expand(-1, -1, 4))
        misfit = giou_loss(outputs[..., 1:5], wanted)
        quality = (1 - misfit.detach()).clamp(min=0.1) * (shares > 0)
        logits = outputs[..., 0]
        errors = F.binary_cross_entropy_with_logits(logits, quality, reduction="none")
        errors = errors.masked_fill(_is_ignored(cells, targets) & (shares == 0), 0)
        focal = (errors * (logits.sigmoid() - quality) ** 2).sum() / (shares > 0).sum().clamp(min=8)
        return 2 * focal + 2 * (shares * misfit).sum() / shares.sum().clamp(min=1)


def _is_ignored(cells: Tensor, targets: Tensor) -> Tensor:
    """The cells (B, A) that lie in a box to ignore, or are the nearest to a smaller one."""
    centres, cell, boxes = cells[:, None, :2], cells[:, None, 2:4], ignored_boxes(targets)[:, None]
    middles, sides = centres_and_sides(boxes)
    return (((centres - middles).abs() <= sides.maximum(cell) / 2).all(3) & has_area(boxes)).any(2)


def _assign(cells: Tensor, targets: Tensor) -> tuple[Tensor, Tensor]:
    """For each cell (B, A): the face that it answers for, and its share of that face, or 0."""
    centres, cell, level = cells.split((2, 2, 1), 1)
    middles, sides = centres_and_sides(targets)
    spans = (sides[:, None] / cell[:, None]).prod(3).sqrt()
    suits = (spans >= _CELLS_ON_A_FACE[0]) | (level == 0)
    suits &= (spans <= _CELLS_ON_A_FACE[1]) | (level == len(_STRIDES) - 1)
    reach = (_CENTRE * sides[:, None]).maximum(cell[:, None]) / 2
    near = ((centres[:, None] - middles[:, None]).abs() <= reach).all(3)
    claims = suits & near & has_area(targets)[:, None]
    owner = spans.masked_fill(~claims, torch.inf).argmin(2)  # The smallest face wins.
    shares = (claims / claims.sum(1, keepdim=True).clamp(min=1)).gather(2, owner[..., None])
    return owner, shares[..., 0]


def shrunk(pictures: Tensor, longest_side: float) -> Tensor:
    """To at most about that side, in whole cells of the coarsest stage."""
    cell = _STRIDES[-1]
    scale = min(1, longest_side / max(pictures.shape[2:])) / cell
    return resize(pictures, [max(1, round(side * scale)) * cell for side in pictures.shape[2:]])


def _head(channels: Sequence[int], classes: int, config: UniPriorConfig) -> Head:
    kind = LightDetector if config.head == "light" else DualShotDetector
    return kind(channels, config.head_width)


def _windows(
    examples: Sequence[Example], classes: int, config: UniPriorConfig, seed: int
) -> FaceStream:
    size = config.height, config.width
    return FaceStream(examples, size, config.longest_side, config.zoom, seed)


_SHARED = {"contrast_weight": 0.01, "alignment_weight": 0.01, "prior_rate": 0.01, "zoom": 1.6}
TASK = Task(
    name="detect_faces",
    kind="face detector",
    head=_head,
    datasets={
        "samples": composites.FACES,
        "wider-face": faces.WIDER_FACE,
        "dark-face": faces.DARK_FACE,
        "fddb": faces.FDDB,
        "fddb-small": faces.FDDB,
        "folder": faces.FDDB,
    },
    score=AveragePrecision(),
    presets={
        "paper": {
            **_SHARED,
            "backbone": "resnet50.tv_in1k",
            "height": 640,
            "width": 640,
            "batch_size": 8,
            "teacher_tokens": 1024,
            "learning_rate": 1e-3,
            # As DAI-Net (Du et al., 2024) trains its DSFD.
            "optimiser": "sgd",
            "weight_decay": 5e-4,
            "gradient_clip": 35.0,
        },
        "fast": {
            **_SHARED,
            **FAST,
            "head": "light",
            "head_width": 64,
            "height": 160,
            "width": 160,
            "longest_side": 320,
            "batch_size": 4,
            "least_light": 0.004,
            "street_share": 0.25,
            "brightened_share": 0.25,
            "consistency_weight": 0.5,
            "decoding_weight": 0.2,
            "teacher_tokens": 25,
            "taught_pictures": 1,
            "frozen_statistics": True,
            "learning_rate": 1.5e-4,
            "head_rate": 10.0,
        },
    },
    paper_datasets=["wider-face"],
    # A detector needs about a hundred steps to get going, and on small windows they are quick.
    steps_on_samples=150,
    fast_on_samples={
        "height": 96,
        "width": 96,
        "longest_side": 160,
        "zoom": 1.2,
        "teacher_tokens": 9,
        "least_light": 0.0005,
    },
    own_settings=["longest_side", "head"],
    training_data=_windows,
    resize=lambda pictures, config: shrunk(pictures, config.longest_side),
    other_lights=(0.1, 0.03, 0.01, 0.003, 0.001),
)

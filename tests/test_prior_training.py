import csv
import io
import json
import shutil
from dataclasses import asdict

import numpy as np
import pytest
import torch
from PIL import Image
from safetensors.torch import load_file
from test_training import StopAt, as_options, assert_same_run

from n2d3_core import classify, cli, configure_run, evaluate, translate
from n2d3_core.errors import ModelError, SettingsError
from n2d3_core.media.paths import SHIPPED_MODEL
from n2d3_core.ops.devices import pick_device
from n2d3_core.training import loop
from n2d3_core.understanding.config import UniPriorConfig
from n2d3_core.understanding.network import TaskNetwork
from n2d3_core.understanding.step import UniPriorStep
from n2d3_core.understanding.tasks import TASKS, find_task

PRESETS = {name: find_task(name).presets for name in TASKS}
CLASSES = ("=across", "down, é")
AUXILIARY = {"consistency", "decoding", "contrast", "alignment"}
SMALL = {"height": 32, "width": 32, "batch_size": 8, "teacher_tokens": 16, "device": "cpu"}
SMALL_DSFD = {
    "backbone": "resnet18.tv_in1k", "method": "prior", "height": 64, "width": 64,
    "head_width": 6, "batch_size": 2,
}  # fmt: skip


@pytest.fixture(scope="module")
def stripes(tmp_path_factory):
    """Stripes that run across or down: a task that a few steps learn."""
    root, chance = tmp_path_factory.mktemp("stripes"), np.random.default_rng(0)
    for label, name in enumerate(CLASSES):
        (root / name).mkdir()
        for index in range(10):
            rows = chance.integers(60, 256, (8, 1, 3), dtype=np.uint8).repeat(6, 0).repeat(48, 1)
            Image.fromarray(rows.swapaxes(0, label)).save(root / name / f"{index}.png")
    return SMALL | {"dataset": "folder", "data_root": str(root)}


def train(settings, callback=None, task="classify", **changes):
    run = configure_run(task, **settings | changes)
    return run.folder, run.train(callbacks=[callback] if callback else [])


@pytest.fixture(scope="module")
def trained(stripes):
    return train(stripes, steps=24, learning_rate=5e-4)


def test_a_classifier_learns_by_day_and_works_in_the_dark(trained):
    run, metrics = trained
    assert metrics == json.loads(run.metrics.read_text())
    for name in ("night_balanced_accuracy", "day_balanced_accuracy", "night_top1", "day_top1"):
        assert metrics[name] == 100
    assert metrics["confusion"]["night"] == [[2, 0], [0, 2]]
    assert "synthetic" in metrics["protocol"]["night"]
    assert run.read_log()[0].keys() > AUXILIARY | {"day", "twin"}


def test_the_model_holds_neither_decoder_nor_teacher(trained):
    parts = {name.split(".")[0] for name in load_file(trained[0].model)}
    assert parts == {"backbone", "head", "statistics"}


def test_every_kind_of_picture_gets_the_same_label(trained, stripes):
    model, path = trained[0].model, f"{stripes['data_root']}/{CLASSES[1]}/9.png"
    array = np.array(Image.open(path))
    tensor = torch.from_numpy(array).permute(2, 0, 1)
    labels = [classify(kind, model) for kind in (path, Image.open(path), array, tensor / 255)]
    labels += classify(torch.stack([tensor, tensor.mT]), trained[0].path)
    assert [label.name for label in labels] == [CLASSES[1]] * 5 + [CLASSES[0]]
    assert [label.probability for label in labels[1:5]] == pytest.approx(
        [labels[0].probability] * 4
    )
    assert sum(labels[0].probabilities.values()) == pytest.approx(1)


def test_the_command_prints_csv_that_stays_text_and_names_a_bad_file(
    trained, stripes, tmp_path, capsys
):
    (tmp_path / "last.jpg").touch()
    with pytest.raises(SystemExit, match=r"last\.jpg: the file is empty"):
        cli.main(["classify", stripes["data_root"], str(tmp_path), f"--model={trained[0].model}"])
    rows = list(csv.DictReader(io.StringIO(capsys.readouterr().out)))
    assert [row["label"] for row in rows] == ["'=across"] * 10 + ["down, é"] * 10


def test_a_finished_run_is_scored_again_behind_the_enhancer(trained, stripes, tmp_path):
    shutil.copytree(trained[0].path, tmp_path / "copy")
    settings = stripes | {"steps": 24, "learning_rate": 5e-4, "run_dir": tmp_path / "copy"}
    _, metrics = train(settings, again := StopAt(), enhancer="fast")
    assert again.seen == []
    assert metrics["enhancer_gain_top1"] == metrics["night_enhanced_top1"] - metrics["night_top1"]
    assert metrics["night_enhanced_top1"] >= 75


def test_a_model_for_another_task_is_refused(trained, night):
    with pytest.raises(ModelError, match="holds a classifier, not a night-to-day translator"):
        translate(night, trained[0].model)
    with pytest.raises(ModelError, match="not a classifier"):
        classify(night, SHIPPED_MODEL)


def test_an_interrupted_run_ends_as_an_unbroken_one(stripes, tmp_path, monkeypatch):
    settings = stripes | {"steps": 3, "run_dir": tmp_path / "broken"}
    unbroken, _ = train(settings, run_dir=tmp_path / "unbroken")
    monkeypatch.setattr(loop, "checkpoint_interval", lambda *_: 0)
    with pytest.raises(KeyboardInterrupt):
        train(settings, StopAt(2))
    resumed, _ = train(settings, last := StopAt())
    assert last.seen == [2, 3]
    assert_same_run(unbroken, resumed)
    with pytest.raises(SettingsError, match="method: 'full' there, 'twins' now"):
        train(settings, method="twins")


@pytest.mark.parametrize(
    ("changes", "terms", "has_prior"),
    [
        ({"method": "day_only"}, {"day"}, False),
        ({"method": "twins"}, {"day", "twin"}, False),
        ({"method": "prior"}, {"day", "twin"}, True),
        ({"contrast_weight": 0, "stem": "front"}, {"day", "twin"} | AUXILIARY - {"contrast"}, True),
    ],
)
def test_each_method_has_its_own_terms(changes, terms, has_prior, rng):
    config = UniPriorConfig(**PRESETS["classify"]["fast"] | changes)
    step = UniPriorStep(TaskNetwork("classify", config, "ab"), torch.device("cpu"), False)
    assert (
        step.step((torch.rand(2, 3, 64, 64), torch.arange(2), torch.ones(2)), 0, 0, rng).keys()
        == terms
    )
    assert (step.network.prior is not None) == has_prior


@pytest.mark.parametrize("task", PRESETS)
def test_papers_steps_train_every_weight_on_the_best_device(task):
    # The paper's networks but for the large downloads, on small pictures.
    small = {"backbone": "resnet18.tv_in1k", "teacher": PRESETS[task]["fast"]["teacher"]}
    small["optimiser"] = "adamw"  # SGD's first steps are below the rounding of the prior's weights.
    config = UniPriorConfig(**PRESETS[task]["paper"] | small | {"height": 64, "width": 64})
    device = pick_device()
    step = UniPriorStep(TaskNetwork(task, config, "abcd"), device, bfloat16=False)
    before = {name: weight.clone() for name, weight in step.networks.named_parameters()}
    targets = {
        "classify": torch.randint(4, (2,)),
        "segment": torch.randint(4, (2, 64, 64)),
        # A face for each anchor size; the largest reach far beyond so small a picture.
        "detect_faces": 0.5
        + torch.tensor([-1, -1.5, 1, 1.5]) * 2 ** torch.arange(-4.0, 3)[:, None].expand(2, -1, 1),
    }[task]
    for index in range(2):
        step.step(
            (torch.rand(2, 3, 64, 64), targets, torch.ones(2)), index, 0, torch.Generator(device)
        )
    assert not [n for n, w in step.networks.named_parameters() if torch.equal(w, before[n])]
    rates = [group["lr"] for group in step.optimisers["all"].param_groups]
    assert rates == pytest.approx(
        [config.learning_rate] * 2 + [config.learning_rate * config.prior_rate]
    )


def test_the_papers_detector_alone_takes_dai_nets_sgd():
    found = {
        (task, name): (config.optimiser, config.gradient_clip)
        for task, presets in PRESETS.items()
        for name, preset in presets.items()
        if (config := UniPriorConfig(**preset)).optimiser != "adamw" or config.gradient_clip
    }
    assert found == {("detect_faces", "paper"): ("sgd", 35)}
    config = UniPriorConfig(**PRESETS["detect_faces"]["paper"] | SMALL_DSFD)
    network = TaskNetwork("detect_faces", config, ["face"], pretrained=False)
    optimiser = UniPriorStep(network, torch.device("cpu"), False).optimisers["all"]
    assert type(optimiser) is torch.optim.SGD
    for group in optimiser.param_groups[:2]:
        assert (group["lr"], group["momentum"], group["weight_decay"]) == (1e-3, 0.9, 5e-4)


def test_gradients_are_clipped_after_the_processes_have_averaged_them():
    def first_momentum(**changes):
        """After one step without decay, that is the gradient. No batch norm joins the pictures."""
        given = SMALL_DSFD | {"method": "day_only", "weight_decay": 0, "frozen_statistics": True}
        given |= {"preset": "paper", "steps": 1, "scored_pictures": 1, "device": "cpu"}
        stored = load_file(train(given, task="detect_faces", **changes)[0].checkpoint)
        return torch.cat([x.flatten() for n, x in sorted(stored.items()) if "/momentum" in n])

    free = first_momentum(gradient_clip=0, processes=2)
    assert free.norm() > 1
    torch.testing.assert_close(
        first_momentum(gradient_clip=0.5, processes=2), 0.5 * free / free.norm(), rtol=1e-3, atol=0
    )
    assert float(first_momentum(gradient_clip=0.5).norm()) == pytest.approx(0.5, 1e-3)


def test_an_interrupted_sgd_run_ends_as_an_unbroken_one(tmp_path, monkeypatch):
    settings = SMALL_DSFD | {"preset": "paper", "steps": 4, "scored_pictures": 1, "device": "cpu"}
    settings |= {"gradient_clip": 1, "run_dir": tmp_path / "broken"}
    unbroken, _ = train(settings, task="detect_faces", run_dir=tmp_path / "unbroken")
    monkeypatch.setattr(loop, "checkpoint_interval", lambda *_: 0)
    with pytest.raises(KeyboardInterrupt):
        train(settings, StopAt(2), "detect_faces")
    resumed, _ = train(settings, last := StopAt(), "detect_faces")
    assert last.seen == [2, 3, 4]
    assert_same_run(unbroken, resumed)


def test_a_tall_picture_keeps_half_of_its_shape_and_is_framed_once():
    network = TaskNetwork(
        "classify", UniPriorConfig(height=32, width=32, keep_shape=True), "ab", False
    )
    seen = network.preprocess(torch.zeros(1, 3, 400, 100))
    assert seen[0, 0, 0].tolist() == pytest.approx([0.5] * 8 + [0] * 16 + [0.5] * 8, abs=1e-5)
    torch.testing.assert_close(network.preprocess(seen), seen)


def test_paper_is_table_6():
    published = {
        "batch_size": 64, "learning_rate": 1e-4, "prior_rate": 0.1, "schedule": "cosine",
        "consistency_weight": 2, "alpha": 0.9, "decoding_weight": 2, "contrast_weight": 0.01,
        "alignment_weight": 0.1, "street_share": 0, "teacher": "vit_base_patch14_dinov2.lvd142m",
    }  # fmt: skip
    assert published.items() <= asdict(configure_run("classify", preset="paper").config).items()


def test_a_segmenter_trained_by_the_command_scores_translations(street_set, capsys):
    settings = SMALL | {"dataset": "folder", "data_root": street_set, "width": 64, "steps": 25}
    with pytest.raises(SystemExit) as ending:
        cli.main(["train-segmenter", *as_options(settings), "--method=day_only", "--no-balanced"])
    assert ending.value.code == 0
    model = capsys.readouterr().out.strip()
    rows = evaluate(street_set / "test_day" / "images", "folder", street_set, "miou", model).rows
    assert rows["results"]["miou"].value > 95


def test_a_run_folder_that_would_become_a_class_is_refused(stripes):
    with pytest.raises(SettingsError, match="lies in the data set"):
        configure_run("classify", **stripes, run_dir=f"{stripes['data_root']}/run")
    assert configure_run("classify", **stripes).data.classes == list(CLASSES)


OWN_TASK = """
from dataclasses import replace
from n2d3_core import Loss
from n2d3_core.understanding.tasks import classification

class Doubled(classification.Classifier):
    def loss(self, logits, targets):
        return FACTOR * super().loss(logits, targets)

FACTOR = 2
MINE = replace(
    classification.TASK, name="mine", kind="my network", head=lambda c, n, _: Doubled(c, n)
)
AGREE = Loss("agree", 0.1, lambda out: (out.twin.logits - out.day.logits).square().mean())
"""


def test_a_users_task_and_loss_train_from_the_command_in_several_processes(
    stripes, tmp_path, capsys
):
    (file := tmp_path / "mine.py").write_text(OWN_TASK)
    settings = stripes | {"steps": 1, "method": "twins", "processes": 2, "losses": f"{file}:AGREE"}
    with pytest.raises(SystemExit, match=r"^0$"):
        cli.main(["train-task", f"{file}:MINE", *as_options(settings)])
    run = configure_run(f"{file}:MINE", **settings)
    assert capsys.readouterr().out == f"{run.folder.model}\n"
    assert run.folder.path.name.startswith("mine-folder-fast-")
    assert "agree" in run.folder.read_log()[0]
    assert "night_top1" in run.metrics
    file.write_text(OWN_TASK.replace("FACTOR = 2", "FACTOR = 3"))
    assert not configure_run(f"{file}:MINE", **settings).metrics

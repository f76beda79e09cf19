"""A user's loss goes wherever ours do."""

import pytest
import torch
from torch.nn import functional as F

from n2d3_core.errors import SettingsError
from n2d3_core.training.losses import Loss
from n2d3_core.translation.config import TranslatorConfig
from n2d3_core.translation.step import TranslationStep
from n2d3_core.understanding.config import UniPriorConfig
from n2d3_core.understanding.network import TaskNetwork
from n2d3_core.understanding.step import UniPriorStep

CPU = torch.device("cpu")
SMALL = TranslatorConfig(generator="relighting", width=2, critic_width=2, learning_rate=1e-2)


def translate_thrice(*losses):
    torch.manual_seed(0)
    gan, batch = TranslationStep(SMALL, CPU, False, losses), tuple(torch.rand(2, 1, 3, 64, 64))
    return [gan.step(batch, index, 0, torch.Generator()) for index in range(3)][-1]


def test_a_translators_own_loss_is_logged_unweighted_and_is_learnt():
    faint, strong = (
        translate_thrice(Loss("dusk", weight, lambda outputs: outputs.translated.mean()))
        for weight in (1e-9, 1e3)
    )
    assert list(faint) == ["discriminator", "adversarial", "degnce", "dusk"]
    assert 0 < strong["dusk"] < 0.9 * faint["dusk"] < 1


def test_a_loss_sits_out_at_weight_0_or_by_giving_none():
    terms = translate_thrice(Loss("off", 0, lambda _: 1 / 0), Loss("later", 1, lambda _: None))
    assert terms == translate_thrice()


@pytest.mark.parametrize(("method", "differ"), [("prior", True), ("day_only", False)])
def test_a_networks_own_loss_sees_the_day_and_its_twin(method, differ, rng):
    agree = Loss("agree", 1.0, lambda out: F.mse_loss(out.twin.logits, out.day.logits))
    network = TaskNetwork("classify", UniPriorConfig(method=method), "ab", pretrained=False)
    batch = torch.rand(2, 3, 32, 32), torch.arange(2), torch.ones(2)
    terms = UniPriorStep(network, CPU, False, [agree]).step(batch, 0, 0, rng)
    assert (terms["agree"] > 0) == differ


@pytest.mark.parametrize("names", [["degnce"], ["tone"], ["discriminator"], ["step"], ["a", "a"]])
def test_a_name_that_the_log_has_is_refused(names):
    with pytest.raises(SettingsError, match=f"{names[0]!r} needs another name"):
        TranslationStep(SMALL, CPU, False, [Loss(name, 1, lambda _: None) for name in names])


@pytest.mark.parametrize(("result", "named"), [(torch.ones(2), r"shape \(2,\)"), (0.5, "0.5")])
def test_a_result_that_is_no_scalar_tensor_is_refused(result, named):
    with pytest.raises(SettingsError, match=f"'mine' must give a scalar tensor.*not {named}"):
        translate_thrice(Loss("mine", 1, lambda _: result))

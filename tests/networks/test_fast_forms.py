"""The fast networks give the outputs and the gradients of the papers' equations."""

from dataclasses import replace
from itertools import product

import numpy as np
import pytest
import torch
from torch.testing import assert_close

from studpred.models.cream import training
from studpred.models.cream.network import Cream
from studpred.models.dapamt.network import Batch, Dapamt, Layout
from studpred.models.dapamt.training import compute_loss
from tests.networks.literal_cream import LiteralCream
from tests.networks.literal_dapamt import LiteralDapamt, rename

PAPER = Layout(profile_width=7, context_width=8, streams=((16, 12), (6, 4)))
CHANGES = [
    {},
    {"has_profile_gates": False},
    {"has_day_attention": False},
    {"has_interaction": False},
    {"is_apamt": True},
    {"unit_count": 1},
    {"streams": ()},
    {"streams": ((17, 12), (7, 4), (2, 4))},
]


def draw_batch(design, rows=9, days=11):
    return Batch(
        profile=torch.rand(rows, design.profile_width).round(),
        days=torch.rand(rows, days, sum(inputs for inputs, _ in design.streams)),
        is_in_term=torch.arange(days) >= torch.randint(days, (rows, 1)),
        history=torch.rand(rows, 4, 3),
        history_length=torch.randint(5, (rows, 3)),
        context=torch.rand(rows, 3, design.context_width),
    )


def build_both(design):
    torch.manual_seed(0)
    fast, literal = Dapamt(design).eval(), LiteralDapamt(design).eval()
    literal.load_state_dict(rename(fast.state_dict(), design))
    return fast, literal


def find_gradients(network, loss):
    weights = dict(network.named_parameters())
    return dict(
        zip(weights, torch.autograd.grad(loss, weights.values(), materialize_grads=True), strict=True)
    )


@pytest.mark.parametrize("change", CHANGES, ids=str)
def test_dapamt_matches_its_equations(change):
    design = replace(PAPER, **change)
    fast, literal = build_both(design)
    batch, targets = draw_batch(design), torch.rand(9, 3)
    found, wanted = fast(batch).outputs, literal(batch)
    assert_close(found, wanted)
    assert_close(
        rename(find_gradients(fast, compute_loss(found, targets)), design),
        find_gradients(literal, (wanted - targets).square().mean(0).sum()),
        atol=2e-6,
        rtol=1e-3,
    )


def test_dapamt_still_matches_after_training():
    """So no weight outside the blocks, nor the profile's weight on the cell candidate, has come into play."""
    fast, literal = build_both(PAPER)
    batch, targets = draw_batch(PAPER), torch.rand(9, 3)
    before = fast(batch).outputs
    ours, theirs = (torch.optim.Adam(network.parameters(), 0.001) for network in (fast, literal))
    for _ in range(5):
        ours.zero_grad()
        compute_loss(fast(batch).outputs, targets).backward()
        ours.step()
        theirs.zero_grad()
        (literal(batch) - targets).square().mean(0).sum().backward()
        theirs.step()
    assert (fast(batch).outputs - before).abs().max() > 0.1
    assert_close(fast(batch).outputs, literal(batch), atol=1e-3, rtol=0)


def test_a_missing_label_is_left_out_of_the_loss():
    targets = torch.tensor([[1.0, torch.nan, torch.nan], [3.0, 2.0, torch.nan]])
    assert compute_loss(torch.zeros(2, 3), targets) == (1 + 9) / 2 + 4


@pytest.mark.parametrize("modules", list(product([True, False], repeat=3)), ids=str)
@pytest.mark.parametrize("lowest", [1, 0], ids=["complete", "with gaps"])
def test_cream_matches_its_equations(modules, lowest):
    generator, cream = torch.Generator().manual_seed(0), Cream(18, 7, *modules)
    weights = cream.draw_weights(3, generator).double()
    weights = (weights + 0.1 * torch.randn(weights.shape, generator=generator)).requires_grad_()
    ratings = torch.randint(lowest, 8, (3, 18, 20), generator=generator, dtype=torch.uint8)
    found = cream.run(weights, ratings)
    (gradients,) = torch.autograd.grad(found.square().sum(), weights)
    for member in range(3):
        literal = LiteralCream(cream, weights[member]).eval()
        wanted = literal(ratings[member].T.long())
        assert_close(found[member], wanted)
        parts = find_gradients(literal, wanted.square().sum()).values()
        assert_close(gradients[member], torch.cat([part.flatten() for part in parts]))


def test_stacked_networks_learn_their_own_targets_and_never_see_other_rows():
    ratings = np.random.default_rng(0).integers(1, 6, (600, 4)).astype(float)
    targets = [ratings[:, 0].copy(), 6 - ratings[:, 3]]
    members = [
        training.Member(np.where(np.arange(600) < 500, target, np.nan), np.arange(size), np.arange(400, 500))
        for target, size in zip(targets, (400, 300), strict=True)
    ]
    cream = Cream(4, 5)
    weights = training.train(cream, ratings, members, training.Schedule(0.02, max_epochs=25), seed=0)
    errors = training.predict(cream, weights, ratings[500:]) - np.stack(targets)[:, 500:]
    assert np.sqrt((errors**2).mean(axis=1)).max() < 0.3

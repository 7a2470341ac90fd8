"""A stack of M CREAM networks, each on its own batch of B responses to N items with L levels.

The paper works on vectors, item by item. Two facts let the same numbers be found with less arithmetic:

- Only N × L (item, rating) tokens exist, so CLEMM's layers are worked out once for them, and not for each response.
- Every vector that a response gives rise to is a mix of the L rating vectors. So it is carried as its L
  `shares`, and the vectors, the `basis`, are multiplied into the next layer's weights.

The batch is the last axis throughout. `tests/networks/literal_cream.py` has the equations as printed.
"""

import math
from dataclasses import dataclass
from functools import cached_property

import torch
from torch import Tensor

EMBEDDING_UNITS = 16  # d_q and d_r
HIDDEN_UNITS = 16  # d_h and d_c
DENSE_UNITS = 32  # equation 1
DROPOUT = 0.2
# By the paper's symbols, each [M, rows, columns].
Weights = dict[str, Tensor]


@dataclass(frozen=True)
class Cream:
    """The architecture. Its weights are passed in, one flat row for each network."""

    item_count: int
    level_count: int
    has_embed: bool = True
    has_clemm: bool = True
    has_leapmm: bool = True

    @cached_property
    def shapes(self) -> dict[str, tuple[int, int]]:
        """By the paper's symbols. Without EMBED an item is one-hot and a rating is its number."""
        d_q, d_r = (EMBEDDING_UNITS, EMBEDDING_UNITS) if self.has_embed else (self.item_count, 1)
        context = d_r * (1 + self.has_clemm)
        shapes: dict[str, tuple[int, int]] = {}
        if self.has_embed:
            shapes |= {"h_q": (self.item_count, d_q), "h_r": (self.level_count, d_r)}
        if self.has_clemm:
            shapes |= {"W_h": (HIDDEN_UNITS, d_q + d_r), "b_h": (HIDDEN_UNITS, 1)}
            shapes |= {"W_s": (HIDDEN_UNITS, HIDDEN_UNITS)}
        if self.has_leapmm:
            shapes |= {
                "W_c": (HIDDEN_UNITS, d_q + context),
                "b_c": (HIDDEN_UNITS, 1),
                "W_e": (1, HIDDEN_UNITS),
            }
        else:
            shapes |= {"W_f": (DENSE_UNITS, self.item_count * context), "b_f": (DENSE_UNITS, 1)}
        return shapes | {"W_u": (1, context if self.has_leapmm else DENSE_UNITS), "b_u": (1, 1)}

    def draw_weights(self, count: int, generator: torch.Generator) -> Tensor:
        """Uniform draws: embeddings within 1, matrices within 1 / √(their inputs). Biases start at 0."""
        bounds = []
        for name, (rows, columns) in self.shapes.items():
            bound = 1.0 if name.startswith("h_") else columns**-0.5 if name.startswith("W_") else 0.0
            bounds.append(torch.full((rows * columns,), bound))
        draws = torch.rand(count, sum(map(len, bounds)), generator=generator)
        return (2 * draws - 1) * torch.cat(bounds)

    def unpack(self, flat: Tensor) -> Weights:
        parts = flat.split([math.prod(shape) for shape in self.shapes.values()], dim=1)
        weights = {
            name: part.unflatten(1, shape)
            for (name, shape), part in zip(self.shapes.items(), parts, strict=True)
        }
        if not self.has_embed:
            one_hot_items = torch.eye(self.item_count, dtype=flat.dtype)
            rating_numbers = torch.linspace(-1, 1, self.level_count).to(flat.dtype)[:, None]
            weights["h_q"] = one_hot_items.expand(len(flat), -1, -1)
            weights["h_r"] = rating_numbers.expand(len(flat), -1, -1)
        return weights

    def run(self, flat: Tensor, ratings: Tensor, generator: torch.Generator | None = None) -> Tensor:
        """Ratings [M, N, B], from 1 and with 0 for unanswered, to outputs [M, B]. A generator sets dropout on."""
        weights = self.unpack(flat)
        levels = torch.arange(1, self.level_count + 1, dtype=flat.dtype)[:, None, None]
        one_hot = (ratings[:, None].to(flat.dtype) - levels).eq_(0)  # [M, L, N, B]

        # An item's own rating vector h_r: all of one level.
        shares, basis = one_hot, weights["h_r"]
        if self.has_clemm:
            # c'_i = [h_r, c_i]. The second half mixes a second copy of the rating vectors.
            shares = torch.cat([one_hot, attend_to_items(weights, ratings, one_hot)], dim=1)  # [M, 2L, N, B]
            blank = torch.zeros_like(basis)
            own_half, context_half = torch.cat([basis, blank], dim=2), torch.cat([blank, basis], dim=2)
            basis = torch.cat([own_half, context_half], dim=1)  # [M, 2L, 2 d_r]

        if self.has_leapmm:
            impact = self.weigh_items(weights, ratings, shares, basis)
            u = basis.mT @ (shares * impact[:, None]).sum(2)  # equation 11
        else:
            u = apply_dense_layer(weights, shares, basis)

        # With neither EMBED nor a dense layer, u is one or two raw numbers: nothing to drop out.
        if generator and (self.has_embed or not self.has_leapmm):
            is_kept = torch.rand(u.shape, generator=generator).ge_(DROPOUT)
            u = u * (is_kept / (1 - DROPOUT))
        return torch.baddbmm(weights["b_u"], weights["W_u"], u)[:, 0]  # equations 2 and 12

    def weigh_items(self, weights: Weights, ratings: Tensor, shares: Tensor, basis: Tensor) -> Tensor:
        """LeaPMM. Each item's impact, [M, N, B], which sums to 1 over the answered items."""
        # W_c [h_q, c'_i] + b_c is a part for the item, plus a part for each share.
        for_item, for_context = weights["W_c"].split([weights["h_q"].shape[2], basis.shape[2]], dim=2)
        by_item = torch.baddbmm(weights["b_c"], for_item, weights["h_q"].mT)  # [M, d_c, N]
        by_share = for_context @ basis.mT  # [M, d_c, L or 2L]
        if self.has_clemm:
            by_response = (by_share @ shares.flatten(2)).unflatten(2, ratings.shape[1:])  # [M, d_c, N, B]
            hidden = (by_response + by_item[..., None]).relu_()  # equation 8
            scores = (weights["W_e"] @ hidden.flatten(2)).view(ratings.shape)  # equation 9
        else:
            # With no context, a score depends on the token alone, and is looked up.
            hidden = (by_item[..., None] + by_share[:, :, None]).relu()  # [M, d_c, N, L]
            by_token = (weights["W_e"] @ hidden.flatten(2)).view(-1, self.item_count, self.level_count)
            scores = by_token.gather(2, number_levels(ratings))
        return scores.masked_fill(ratings == 0, -torch.inf).softmax(dim=1)  # equation 10


def number_levels(ratings: Tensor) -> Tensor:
    """From 0. An unanswered item gets the first level, and is masked afterwards."""
    return (ratings.long() - 1).clamp_(min=0)


def attend_to_items(weights: Weights, ratings: Tensor, one_hot: Tensor) -> Tensor:
    """CLEMM. The attention α^s that each item pays to the items of each level, [M, L, N, B].

    Equation 7's context c_i is the rating vectors mixed in these shares.
    """
    network_count, level_count, item_count, batch_size = one_hot.shape
    # W_h [h_q, h_r] + b_h is a part for the item, plus a part for the level.
    for_item, for_rating = weights["W_h"].split([weights["h_q"].shape[2], weights["h_r"].shape[2]], dim=2)
    by_item = torch.baddbmm(weights["b_h"].mT, weights["h_q"], for_item.mT)  # [M, N, d_h]
    by_level = weights["h_r"] @ for_rating.mT  # [M, L, d_h]
    tokens = (by_level[:, :, None] + by_item[:, None]).relu().flatten(1, 2)  # equation 4, [M, LN, d_h]
    scores = tokens @ (tokens @ weights["W_s"]).mT  # equation 5, [M, key token, query token]

    # Equation 6's numerators, up to a factor that cancels. The floor keeps every response's sum above zero.
    numerators = scores.softmax(dim=1) + 1e-18
    # One product sums them over a response's items of each level, for every rating that the query might have.
    by_key_level = numerators.view(network_count * level_count, item_count, -1)
    sums = by_key_level.mT @ one_hot.flatten(0, 1)
    sums = sums.view(
        network_count, level_count, level_count, item_count, batch_size
    )  # [M, key L, query L, N, B]
    given = number_levels(ratings)[:, None, None].expand(-1, level_count, -1, -1, -1)
    sums = sums.gather(2, given).squeeze(2)
    is_answered = (ratings > 0)[:, None]  # an unanswered item has no context
    return sums * (is_answered / sums.sum(1, keepdim=True))


def apply_dense_layer(weights: Weights, shares: Tensor, basis: Tensor) -> Tensor:
    """Equation 1, on every item's c'_i side by side. It stands in for LeaPMM."""
    by_unit_and_item = weights["W_f"].reshape(len(basis), -1, basis.shape[2])
    for_shares = (by_unit_and_item @ basis.mT).unflatten(1, (DENSE_UNITS, -1))  # [M, units, N, L or 2L]
    return torch.baddbmm(weights["b_f"], for_shares.mT.flatten(2), shares.flatten(1, 2)).relu()

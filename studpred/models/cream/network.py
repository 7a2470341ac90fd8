"""A stack of M CREAM networks, each on its own batch of B responses to N items with L levels.

Only N × L (item, rating) tokens exist, and every context is a mix of the L rating vectors. So the layers are
worked out once for the tokens, and a response is only its one-hot ratings and those mixes. The batch is the
last axis throughout, which makes each sum over items or levels a plain vector addition.
"""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import torch
from torch import Tensor

EMBEDDING_UNITS = 16  # d_q and d_r
HIDDEN_UNITS = 16  # d_h and d_c
DENSE_UNITS = 32  # equation 1
DROPOUT = 0.2


class Attend(torch.autograd.Function):
    """Equation 6, summed over the items of each level, from a table [M, key token, query token].

    One product gives the sums for every rating that an item might have, and the given rating's are picked.
    That tensor is large, and fresh memory for it costs more than the arithmetic. So it lives in `workspace`,
    and the gradient is written out to use that too.
    """

    @staticmethod
    def forward(context: Any, table: Tensor, ratings: Tensor, one_hot: Tensor, workspace: Tensor) -> Tensor:
        count, levels, items, batch = one_hot.shape
        context.workspace = workspace.to(table.dtype)
        sums = context.workspace.resize_(count * levels, levels * items, batch)
        torch.bmm(table.view(count * levels, items, -1).mT, one_hot.flatten(0, 1), out=sums)
        own = (ratings.long() - 1).clamp_(min=0)[:, None, None].expand(-1, levels, -1, -1, -1)
        sums = sums.view(count, levels, levels, items, batch).gather(2, own)[:, :, 0]
        scale = (ratings > 0)[:, None] / sums.sum(1, keepdim=True)  # an unanswered item has no context
        context.save_for_backward(one_hot, scale, shares := sums * scale)
        return shares

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor, None, None, None]:
        one_hot, scale, shares = context.saved_tensors
        count, levels, items, batch = one_hot.shape
        of_sums = (gradient - (gradient * shares).sum(1, keepdim=True)).mul_(scale)
        by_query = context.workspace.resize_(count, levels, levels, items, batch)
        torch.mul(of_sums[:, :, None], one_hot[:, None], out=by_query)
        of_table = one_hot.flatten(0, 1) @ by_query.view(count * levels, -1, batch).mT
        return of_table.view(count, levels * items, -1), None, None, None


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

    @cached_property
    def workspace(self) -> Tensor:
        return torch.empty(0)

    def draw_weights(self, count: int, generator: torch.Generator) -> Tensor:
        bounds = [
            torch.full((rows * columns,), {"W": columns**-0.5, "h": 1.0, "b": 0.0}[name[0]])
            for name, (rows, columns) in self.shapes.items()
        ]
        bound = torch.cat(bounds)
        return (2 * torch.rand(count, len(bound), generator=generator) - 1) * bound

    def unpack(self, weights: Tensor) -> dict[str, Tensor]:
        parts = weights.split([math.prod(shape) for shape in self.shapes.values()], dim=1)
        named = {
            name: part.unflatten(1, self.shapes[name]) for name, part in zip(self.shapes, parts, strict=True)
        }
        if not self.has_embed:
            named["h_q"] = torch.eye(self.item_count).to(weights).expand(len(weights), -1, -1)
            named["h_r"] = (
                torch.linspace(-1, 1, self.level_count).to(weights).expand(len(weights), -1)[..., None]
            )
        return named

    def run(self, weights: Tensor, ratings: Tensor, generator: torch.Generator | None = None) -> Tensor:
        """Ratings [M, N, B], from 1 and with 0 for unanswered, to outputs [M, B]. A generator sets dropout on."""
        w = self.unpack(weights)
        levels = torch.arange(1, self.level_count + 1, dtype=weights.dtype)[:, None, None]
        one_hot = (ratings[:, None].to(weights.dtype) - levels).eq_(0)  # [M, L, N, B]
        # c'_i = [h_r, c_i] is `basis` applied to these shares of each level.
        shares, basis = one_hot, w["h_r"]
        if self.has_clemm:
            shares = torch.cat([one_hot, self.mix_levels(w, ratings, one_hot)], dim=1)
            blank = torch.zeros_like(basis)
            basis = torch.cat([torch.cat([basis, blank], 2), torch.cat([blank, basis], 2)], 1)
        if self.has_leapmm:
            u = basis.mT @ self.pool_items(w, ratings, shares, basis)
        else:
            # Equation 1, on every item's c'_i side by side.
            folded = w["W_f"].reshape(len(basis), -1, basis.shape[2]) @ basis.mT
            folded = folded.unflatten(1, (DENSE_UNITS, -1)).mT.flatten(2)
            u = torch.baddbmm(w["b_f"], folded, shares.flatten(1, 2)).relu()
        # With neither EMBED nor a dense layer, u is one or two raw numbers: nothing to drop out.
        if generator and (self.has_embed or not self.has_leapmm):
            u = u * (torch.rand(u.shape, generator=generator).ge_(DROPOUT).div_(1 - DROPOUT))
        return torch.baddbmm(w["b_u"], w["W_u"], u)[:, 0]  # equations 2 and 12

    def mix_levels(self, w: dict[str, Tensor], ratings: Tensor, one_hot: Tensor) -> Tensor:
        """CLEMM. The attention α^s that each item pays to items of each level, [M, L, N, B]."""
        W_q, W_r = w["W_h"].split([w["h_q"].shape[2], w["h_r"].shape[2]], dim=2)
        by_item, by_level = torch.baddbmm(w["b_h"].mT, w["h_q"], W_q.mT), w["h_r"] @ W_r.mT
        tokens = (by_level[:, :, None] + by_item[:, None]).relu().flatten(1, 2)  # equation 4, [M, LN, d_h]
        scores = tokens @ (tokens @ w["W_s"]).mT  # equation 5, [M, key, query]
        # Equation 6's numerators, up to a factor that cancels. The floor keeps every response's sum above zero.
        table = scores.softmax(dim=1) + 1e-18
        return Attend.apply(table, ratings, one_hot, self.workspace)

    def pool_items(self, w: dict[str, Tensor], ratings: Tensor, shares: Tensor, basis: Tensor) -> Tensor:
        """LeaPMM. Equation 11's sum, still as shares of each level, [M, L or 2L, B]."""
        W_q, W_context = w["W_c"].split([w["h_q"].shape[2], basis.shape[2]], dim=2)
        by_item, by_share = torch.baddbmm(w["b_c"], W_q, w["h_q"].mT), W_context @ basis.mT
        if self.has_clemm:
            hidden = (by_share @ shares.flatten(2)).unflatten(2, ratings.shape[1:]) + by_item[..., None]
            scores = (w["W_e"] @ hidden.relu_().flatten(2)).view(ratings.shape)  # equations 8 and 9
        else:
            # With no context, a score depends on the token alone.
            hidden = (by_item[..., None] + by_share[:, :, None]).relu().flatten(2)
            table = (w["W_e"] @ hidden).view(len(basis), self.item_count, self.level_count)
            scores = table.gather(2, (ratings.long() - 1).clamp_(min=0))
        impact = scores.masked_fill(ratings == 0, -torch.inf).softmax(dim=1)  # equation 10
        return (shares * impact[:, None]).sum(2)

"""One CREAM network, equation by equation: the reference for the fast form, in the tests and the benchmark."""

import torch
from torch import nn

from studpred.models.cream.network import DROPOUT


class LiteralCream(nn.Module):
    def __init__(self, cream, weights):
        """Starts from one row of the fast form's weights. `parameters()` keeps that row's order."""
        super().__init__()
        self.cream = cream
        named = cream.unpack(weights[None])
        for name, value in named.items():
            value = value[0].detach().clone()
            if name in cream.shapes:
                self.register_parameter(name, nn.Parameter(value))
            else:
                self.register_buffer(name, value)  # without EMBED, the fixed codes of items and ratings
        self.dropout = nn.Dropout(DROPOUT if cream.has_embed or not cream.has_leapmm else 0)

    def forward(self, ratings):
        """Ratings [B, N], from 1. A 0 is unanswered, and takes no part."""
        linear, is_blank = nn.functional.linear, ratings == 0
        has_blanks = bool(is_blank.any())
        h_q = self.h_q.expand(len(ratings), -1, -1)
        context = h_r = nn.functional.embedding((ratings - 1).clamp(min=0), self.h_r)
        if self.cream.has_clemm:
            h = linear(torch.cat([h_q, h_r], dim=2), self.W_h, self.b_h[:, 0]).relu()  # 4
            v_s = h @ self.W_s @ h.mT  # 5
            if has_blanks:
                v_s = v_s.masked_fill(is_blank[:, None], -torch.inf)
            context = torch.cat([h_r, v_s.softmax(dim=2) @ h_r], dim=2)  # 6 and 7
        if has_blanks:
            context = context * ~is_blank[..., None]
        if self.cream.has_leapmm:
            h_c = linear(torch.cat([h_q, context], dim=2), self.W_c, self.b_c[:, 0]).relu()  # 8
            v_e = linear(h_c, self.W_e)  # 9
            if has_blanks:
                v_e = v_e.masked_fill(is_blank[..., None], -torch.inf)
            u = (v_e.softmax(dim=1) * context).sum(1)  # 10 and 11
        else:
            u = linear(context.flatten(1), self.W_f, self.b_f[:, 0]).relu()  # 1
        return linear(self.dropout(u), self.W_u, self.b_u[:, 0])[:, 0]  # 2 and 12

"""One training step of a small GPT, under torch.compile on the GPU and eagerly on the CPU."""

import copy

import torch
import torch.nn.functional as F
from torch import nn

WORDS, WIDTH, HEADS, LENGTH = 97, 32, 2, 13


class Block(nn.Module):
    def __init__(self):
        super().__init__()
        self.norm, self.qkv, self.out = (
            nn.LayerNorm(WIDTH),
            nn.Linear(WIDTH, 3 * WIDTH),
            nn.Linear(WIDTH, WIDTH),
        )
        self.mlp = nn.Sequential(
            nn.LayerNorm(WIDTH), nn.Linear(WIDTH, 4 * WIDTH), nn.GELU(), nn.Linear(4 * WIDTH, WIDTH)
        )

    def forward(self, x):
        q, k, v = self.qkv(self.norm(x)).unflatten(-1, (3, HEADS, -1)).permute(2, 0, 3, 1, 4)
        x = x + self.out(
            F.scaled_dot_product_attention(q, k, v, is_causal=True).transpose(1, 2).flatten(2)
        )
        return x + self.mlp(x)


class Gpt(nn.Module):
    def __init__(self):
        super().__init__()
        self.words, self.places = nn.Embedding(WORDS, WIDTH), nn.Embedding(LENGTH, WIDTH)
        self.rest = nn.Sequential(Block(), Block(), nn.LayerNorm(WIDTH), nn.Linear(WIDTH, WORDS))

    def forward(self, text):
        x = self.words(text[:, :-1]) + self.places(torch.arange(LENGTH, device=text.device))
        return F.cross_entropy(self.rest(x).flatten(0, 1), text[:, 1:].flatten())


def losses_around_a_step(model, text):
    optimizer = torch.optim.SGD(model.parameters(), lr=0.5)
    before = model(text)
    before.backward()
    optimizer.step()
    return torch.stack([before, model(text)]).detach().cpu()


torch.manual_seed(0)
model, text = Gpt(), torch.randint(WORDS, (3, LENGTH + 1))
on_gpu = losses_around_a_step(torch.compile(copy.deepcopy(model).cuda()), text.cuda())
on_cpu = losses_around_a_step(model, text)
print("losses", on_gpu.tolist(), on_cpu.tolist())
torch.testing.assert_close(on_gpu, on_cpu)

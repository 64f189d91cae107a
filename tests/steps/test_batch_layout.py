"""Samples are counted along the batch's own dimension, also when the model takes sequences first."""

import pytest
import torch
from torch import nn
from torch.utils.data import DataLoader

import stepscope
from helpers import ask

TOKENS, BATCH, WIDTH = 7, 4, 8


class Model(nn.Module):
    def __init__(self, layer, transposes=False):
        super().__init__()
        self.embedding, self.layer, self.transposes = nn.Embedding(10, WIDTH), layer, transposes

    def forward(self, tokens):
        return self.layer(self.embedding(tokens.T if self.transposes else tokens))[0]


def sequences_first():
    return [torch.zeros(TOKENS + index % 3, BATCH, dtype=torch.long) for index in range(12)]


def loader(**options):
    return DataLoader([torch.zeros(TOKENS, dtype=torch.long)] * 12 * BATCH, BATCH, **options)


def lstm(**options):
    return nn.LSTM(WIDTH, WIDTH, **options)


CASES = {
    "recurrent": lambda: (Model(lstm()), sequences_first()),
    "batch_first": lambda: (Model(lstm(batch_first=True)), loader()),
    "attention": lambda: (Model(nn.TransformerEncoderLayer(WIDTH, 2, 8)), sequences_first()),
    "transposed_by_the_model": lambda: (Model(lstm(), transposes=True), loader()),
    "padded_by_the_loader": lambda: (Model(lstm()), loader(collate_fn=nn.utils.rnn.pad_sequence)),
    "transposed_by_the_loop": lambda: (Model(lstm()), (batch.T for batch in loader())),
    "the_layer_alone": lambda: (lstm(), [torch.zeros(TOKENS, BATCH, WIDTH)] * 12),
    "no_sequences": lambda: (nn.Linear(WIDTH, WIDTH), [torch.zeros(BATCH, WIDTH)] * 12),
}


@pytest.mark.parametrize("name", CASES)
def test_samples_per_step(name):
    model, batches = CASES[name]()
    stepscope.start("capture", level="light")
    try:
        for batch in batches:
            model(batch)[0].sum().backward()
    finally:
        stepscope.stop()
    assert ask("steps", "capture")["ranks"][0]["samples_per_step"] == BATCH

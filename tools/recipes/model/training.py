"""Training the network: to tell voices apart, and to recover the clean spectrum and the sounds."""

import os
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import torch
from torch import nn
from torch.nn import functional
from torch.utils.data import DataLoader

from sayso.dsp.arrays import Floats, Ints
from sayso.dsp.spectrum import BANDS
from sayso.models.fitting.labelled import Reporter
from sayso.models.frontend.network import Network, Normalisation
from sayso.tools.recipes.model.batches import NOBODY, Batches
from sayso.tools.recipes.model.network import Design, Temporal, Tensor, Trainee, layer

_CHECKPOINT_STEPS = 1000


@dataclass(frozen=True)
class Stage:
    """A stretch of training, over which the learning rate rises, holds and falls."""

    steps: int
    learning_rate: float
    margin: float  # reached after a third of the stage
    scale: float
    crops: tuple[int, ...]  # their lengths, in frames
    denoising: float  # the weights of the two regressions, beside the softmax
    sound: float = 8.0


@dataclass(frozen=True)
class Schedule:
    # A soft margin and short crops learn fastest at first. Harder and longer ones then separate the voices better.
    stages: tuple[Stage, ...] = (
        Stage(14_000, 6e-3, 0.1, 16.0, (40, 56, 80, 112), 5.0),
        Stage(46_000, 3e-3, 0.22, 26.0, (48, 64, 96, 128), 3.0),
    )
    seed: int = 0
    weight_decay: float = 0.05
    embedding: int = 256
    centre_rate: float = 0.5

    def steps(self) -> Iterator[tuple[Stage, float]]:
        """For each step: its stage with the margin of the moment, and its share of the stage's learning rate."""
        before = 0.0
        for stage in self.stages:
            for step in range(stage.steps):
                done = step / stage.steps
                margin = before + (stage.margin - before) * min(1, 3 * done)
                yield replace(stage, margin=margin), min((step + 1) / 100, 1, 1.5 * (1 - done) + 0.01)
            before = stage.margin


@dataclass(frozen=True)
class Inputs:
    """Each step's batch as the network takes it. A step seeds its own, so any number of workers draw the same."""

    batches: Batches
    normalise: Normalisation
    seed: int

    def __getitem__(self, key: tuple[int, Stage]) -> tuple[Floats | Ints, ...]:
        step, stage = key
        heard, clean, sound, trust, voices = self.batches.draw(stage.crops, np.random.default_rng([self.seed, step]))
        planes, line = (np.stack(each) for each in zip(*map(self.normalise, heard), strict=True))
        return planes, line, clean, sound, trust, np.flatnonzero(voices != NOBODY), voices[voices != NOBODY]


class Learner(nn.Module):  # type: ignore[misc]
    """The network with an embedding layer and a centre for each voice, for a softmax with a margin."""

    def __init__(self, design: Design, schedule: Schedule, voices: int) -> None:
        super().__init__()
        self.trainee = Trainee(design)
        self.embed = nn.Linear(design.speaker_channels, schedule.embedding, bias=False)
        self.norm = nn.BatchNorm1d(schedule.embedding, affine=False)
        self.centres = nn.Parameter(functional.normalize(torch.randn(voices, schedule.embedding)))

    def pooled(self, planes: Tensor, line: Tensor) -> tuple[Tensor, Tensor]:
        with torch.autocast(planes.device.type, torch.bfloat16):
            hidden, heads = self.trainee(planes, line)
            speaker = self.trainee.speaker(hidden[:, ::2])  # neighbouring frames are alike, and this layer is slow
        weights = heads[:, ::2, -1:].sigmoid()
        return (weights * speaker).sum(1).float() / (weights.float().sum(1) + 1e-3), heads.float()

    def loss(self, inputs: list[Tensor], stage: Stage) -> Tensor:
        planes, line, clean, sound, trust, spoken, voices = inputs
        pooled, heads = self.pooled(planes.bfloat16(), line)
        embeddings = functional.normalize(self.norm(self.embed(pooled[spoken])))
        cosines = functional.linear(embeddings.bfloat16(), self.centres.bfloat16()).float()
        cosines = cosines.scatter_add(1, voices[:, None], torch.full_like(cosines[:, :1], -stage.margin))
        denoising = ((heads[..., :BANDS] - (clean / 2 - 1)).square().mean((1, 2)) * trust).mean()
        sounds = functional.mse_loss(heads[..., BANDS:-1], sound)
        identity = functional.cross_entropy(stage.scale * cosines, voices)
        return identity + stage.denoising * denoising + stage.sound * sounds

    def move_centres(self, rate: float) -> None:
        """By plain gradient steps. Adam would blow up the faint gradients between a voice's rare turns."""
        with torch.no_grad():
            self.centres.sub_(self.centres.grad, alpha=rate)
            self.centres.div_(self.centres.norm(dim=1, keepdim=True))
        self.centres.grad = None


def train_network(
    batches: Batches, design: Design, schedule: Schedule, checkpoint: Path, progress: Reporter
) -> Network:
    """On a GPU if there is one, with the other cores drawing batches. It resumes from `checkpoint`, if that exists."""
    torch.manual_seed(schedule.seed)
    torch.set_num_threads(1)
    torch.set_flush_denormal(True)
    device = "cuda" if torch.cuda.is_available() else "cpu"
    learner, first = Learner(design, schedule, batches.voices).to(device), 0
    matrices = [module.linear.weight for module in learner.modules() if isinstance(module, Temporal)]
    others = [each for each in learner.parameters() if all(each is not one for one in (*matrices, learner.centres))]
    optimisers = [
        torch.optim.AdamW(others, betas=(0.9, 0.98), weight_decay=schedule.weight_decay, fused=True),
        torch.optim.Muon(matrices, weight_decay=schedule.weight_decay, adjust_lr_fn="match_rms_adamw"),
    ]
    if checkpoint.exists():
        first, *states = torch.load(checkpoint, device)
        for part, state in zip((learner, *optimisers), states, strict=True):
            part.load_state_dict(state)
    steps = list(schedule.steps())
    drawn = DataLoader(
        Inputs(batches, learner.trainee.normalise, schedule.seed),
        batch_size=None,
        sampler=[(step, stage) for step, (stage, _) in enumerate(steps)][first:],
        num_workers=(os.cpu_count() or 1) - 1,
        pin_memory=device == "cuda",
    )
    for step, inputs in enumerate(drawn, first):
        stage, pace = steps[step]
        learner.loss([each.to(device, non_blocking=True) for each in inputs], stage).backward()
        nn.utils.clip_grad_norm_([*matrices, *others], 5.0)
        for optimiser in optimisers:
            optimiser.param_groups[0]["lr"] = stage.learning_rate * pace
            optimiser.step()
            optimiser.zero_grad()
        learner.move_centres(schedule.centre_rate * len(inputs[0]) * (0.3 + 0.7 * pace) / stage.scale)
        if (step + 1) % _CHECKPOINT_STEPS == 0:
            torch.save([step + 1, *(part.state_dict() for part in (learner, *optimisers))], checkpoint)
        progress("Training the network", step + 1, len(steps))
    learner.cpu()
    embedding = learner.embed.weight.T / torch.sqrt(learner.norm.running_var + learner.norm.eps)
    return replace(learner.trainee.exported(), embedding=layer(embedding[None, None], torch.zeros(schedule.embedding)))

"""Training the network on one CPU core: to tell voices apart, and to recover the clean spectrum and the sounds."""

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import torch
from torch import nn
from torch.nn import functional

from sayso.dsp.spectrum import BANDS
from sayso.models.fitting.labelled import Reporter
from sayso.models.frontend.network import Network
from sayso.tools.recipes.model.batches import NOBODY, Batch, Batches
from sayso.tools.recipes.model.network import Design, Temporal, Tensor, Trainee, layer

_CHECKPOINT_STEPS = 1000


@dataclass(frozen=True)
class Schedule:
    steps: int = 14000
    seed: int = 0
    learning_rate: float = 6e-3
    weight_decay: float = 0.05
    embedding: int = 256
    margin: float = 0.1
    scale: float = 16.0
    centre_rate: float = 0.5
    denoising: float = 5.0  # the weights of the two regressions, beside the softmax
    sound: float = 8.0


class Learner(nn.Module):  # type: ignore[misc]
    """The network with an embedding layer and a centre for each voice, for a softmax with a margin."""

    def __init__(self, design: Design, schedule: Schedule, voices: int) -> None:
        super().__init__()
        self.schedule, self.trainee = schedule, Trainee(design)
        self.embed = nn.Linear(design.speaker_channels, schedule.embedding, bias=False)
        self.norm = nn.BatchNorm1d(schedule.embedding, affine=False)
        self.centres = nn.Parameter(functional.normalize(torch.randn(voices, schedule.embedding)))

    def pooled(self, planes: Tensor, line: Tensor) -> tuple[Tensor, Tensor]:
        with torch.autocast("cpu", torch.bfloat16):
            hidden, heads = self.trainee(planes, line)
            speaker = self.trainee.speaker(hidden[:, ::2])  # neighbouring frames are alike, and this layer is slow
        weights = heads[:, ::2, -1:].sigmoid()
        return (weights * speaker).sum(1).float() / (weights.float().sum(1) + 1e-3), heads.float()

    def loss(self, batch: Batch, margin: float) -> Tensor:
        inputs = zip(*map(self.trainee.normalise, batch.heard), strict=True)
        planes, line = (torch.from_numpy(np.stack(each)) for each in inputs)
        _, clean, sound, trust, voices = map(torch.from_numpy, batch)
        pooled, heads = self.pooled(planes.bfloat16(), line)
        spoken = voices != NOBODY
        embeddings = functional.normalize(self.norm(self.embed(pooled[spoken])))
        cosines = functional.linear(embeddings.bfloat16(), self.centres.bfloat16()).float()
        cosines[torch.arange(len(cosines)), voices[spoken]] -= margin
        denoising = ((heads[..., :BANDS] - (clean / 2 - 1)).square().mean((1, 2)) * trust).mean()
        sounds = functional.mse_loss(heads[..., BANDS:-1], sound)
        identity = functional.cross_entropy(self.schedule.scale * cosines, voices[spoken])
        return identity + self.schedule.denoising * denoising + self.schedule.sound * sounds

    def move_centres(self, rate: float) -> None:
        """By plain gradient steps. Adam would blow up the faint gradients between a voice's rare turns."""
        with torch.no_grad():
            self.centres.sub_(self.centres.grad, alpha=rate / self.schedule.scale)
            self.centres.div_(self.centres.norm(dim=1, keepdim=True))
        self.centres.grad = None


def train_network(
    batches: Batches, design: Design, schedule: Schedule, checkpoint: Path, progress: Reporter
) -> Network:
    """It resumes from `checkpoint`, where there is one."""
    torch.manual_seed(schedule.seed)
    torch.set_num_threads(1)
    torch.set_flush_denormal(True)
    learner, first = Learner(design, schedule, batches.voices), 0
    matrices = [module.linear.weight for module in learner.modules() if isinstance(module, Temporal)]
    others = [each for each in learner.parameters() if all(each is not one for one in (*matrices, learner.centres))]
    optimisers = [
        torch.optim.AdamW(others, betas=(0.9, 0.98), weight_decay=schedule.weight_decay, fused=True),
        torch.optim.Muon(matrices, weight_decay=schedule.weight_decay, adjust_lr_fn="match_rms_adamw"),
    ]
    if checkpoint.exists():
        first, *states = torch.load(checkpoint)
        for part, state in zip((learner, *optimisers), states, strict=True):
            part.load_state_dict(state)
    for step in range(first, schedule.steps):
        batch, done = batches.draw(np.random.default_rng([schedule.seed, step])), step / schedule.steps
        learner.loss(batch, schedule.margin * min(1, 3 * done)).backward()
        nn.utils.clip_grad_norm_([*matrices, *others], 5.0)
        pace = min((step + 1) / 100, 1, 1.5 * (1 - done) + 0.01)
        for optimiser in optimisers:
            optimiser.param_groups[0]["lr"] = schedule.learning_rate * pace
            optimiser.step()
            optimiser.zero_grad()
        learner.move_centres(schedule.centre_rate * len(batch.voices) * (0.3 + 0.7 * pace))
        if (step + 1) % _CHECKPOINT_STEPS == 0:
            torch.save([step + 1, *(part.state_dict() for part in (learner, *optimisers))], checkpoint)
        progress("Training the network", step + 1, schedule.steps)
    embedding = learner.embed.weight.T / torch.sqrt(learner.norm.running_var + learner.norm.eps)
    return replace(learner.trainee.exported(), embedding=layer(embedding[None, None], torch.zeros(schedule.embedding)))

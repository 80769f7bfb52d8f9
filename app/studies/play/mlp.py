"""The `mlp` policy of ceo_brief: a small network, trained by REINFORCE on the spot, from the observation alone."""

import re
import zlib
from collections.abc import Callable, Sequence
from functools import cache, lru_cache
from itertools import pairwise
from random import Random
from typing import Any, cast

import numpy as np
import torch
from torch import Tensor, nn
from torch.optim.adam import adam

from ...decisions import Result
from ...envs import Environment, Observation, Options, make
from ...envs.ceo_brief.procedures import words
from ...envs.ceo_brief.requests import EXPERTS, MIXED, draw_request
from ...envs.ceo_brief.rules import ACTIONS, BriefObservation
from ...envs.policies import as_result
from ...stopping import check_stop
from .plan import MAX_SEEDS

HIDDEN = 64
LEARNING_RATE = 0.003
DISCOUNT = 0.97
EPISODES = 600
MIXED_EPISODES = 4800  # it has to learn to read the request
ROLLOUTS = 4  # of each seed: they are one another's baseline
SEEDS_A_BATCH, MIXED_SEEDS_A_BATCH = 2, 8
ENTROPY_BONUS = 0.2
FLAGS = len(EXPERTS) + 1
WORD_BUCKETS = 512
INPUT_SIZE = 2  # of each flag and each sentence, so that they weigh alike
FIRST_TRAINING_SEED = MAX_SEEDS  # no play reaches it


def mlp_policy(episodes: Sequence[Environment]) -> list[Result]:
    results = []
    for episode in episodes:
        network = _train(episode.observation.task, episode.options)
        with torch.no_grad():
            shares = network(_features([episode.observation])).softmax(-1)[0].tolist()
        probs = {action.label: share for action, share in zip(ACTIONS, shares, strict=True)}
        results.append(as_result({label: probs[label] for label in episode.legal_actions()}))
    return results


@lru_cache(maxsize=32)
def _train(task: str, options: Options) -> nn.Module:
    rng = torch.Generator().manual_seed(0)
    network = _network(rng)
    descend = _adam(list(network.parameters()))
    episodes, width = (MIXED_EPISODES, MIXED_SEEDS_A_BATCH) if task == MIXED else (EPISODES, SEEDS_A_BATCH)
    envs = [make("ceo_brief", **options.model_dump()) for _ in range(width * ROLLOUTS)]
    for batch in range(episodes // len(envs)):
        check_stop()
        for place, env in enumerate(envs):
            env.reset(task, FIRST_TRAINING_SEED + batch * width + place // ROLLOUTS)
        descend(_loss(network, *_roll_out(network, envs, rng)))
    return network


def _adam(weights: list[Tensor]) -> Callable[[Tensor], None]:
    """Torch's Adam as a function. Its class imports the compiler, which takes longer than the training."""
    means, squares = ([torch.zeros_like(weight) for weight in weights] for _ in range(2))
    steps = [torch.zeros(()) for _ in weights]
    usual: dict[str, Any] = {
        "beta1": 0.9,
        "beta2": 0.999,
        "eps": 1e-8,
        "weight_decay": 0,
        "amsgrad": False,
        "maximize": False,
    }

    def descend(loss: Tensor) -> None:
        gradients = list(torch.autograd.grad(loss, weights))
        with torch.no_grad():
            adam(weights, gradients, means, squares, [], steps, lr=LEARNING_RATE, **usual)

    return descend


def _network(rng: torch.Generator) -> nn.Module:
    sizes = FLAGS + WORD_BUCKETS, HIDDEN, HIDDEN, len(ACTIONS)
    first, second, head = (nn.Linear(*shape) for shape in pairwise(sizes))
    for layer, spread in (first, 0.05), (second, HIDDEN**-0.5), (head, 0.01):
        nn.init.normal_(layer.weight, std=spread, generator=rng)
        nn.init.zeros_(layer.bias)
    # The few flags start with larger weights than the many words.
    nn.init.normal_(first.weight[:, :FLAGS], std=0.25, generator=rng)
    return nn.Sequential(first, nn.Tanh(), second, nn.Tanh(), head)


def _features(observations: Sequence[Observation]) -> Tensor:
    """Who has reported, whether there is a summary, and how the request's words differ from the task's usual ones."""
    seen = cast(Sequence[BriefObservation], observations)
    flags = np.array([[*(expert in one.reports for expert in EXPERTS), one.summarized] for one in seen], np.float32)
    requests = np.stack([_bag(one.request) - _usual_bag(one.task) for one in seen])
    return torch.from_numpy(np.hstack([INPUT_SIZE * (2 * flags - 1), requests]))


@cache
def _usual_bag(task: str) -> np.ndarray:
    usual: np.ndarray = np.mean([_bag(draw_request(task, Random(seed)).text) for seed in range(100)], axis=0)
    return usual


@lru_cache(maxsize=256)
def _bag(text: str) -> np.ndarray:
    """Hashed pairs of words."""
    bag = np.zeros(WORD_BUCKETS, np.float32)
    for sentence in re.split(r"[.?]", text):
        if buckets := [zlib.crc32(" ".join(pair).encode()) % WORD_BUCKETS for pair in pairwise(words(sentence))]:
            bag[buckets] += INPUT_SIZE / len(buckets) ** 0.5
    return bag


def _roll_out(network: nn.Module, envs: Sequence[Environment], rng: torch.Generator) -> tuple[Tensor, Tensor, Tensor]:
    """Play all the episodes together. Returns the features, the action and its advantage, for every step taken."""
    rewards = np.zeros((envs[0].observation.steps_left, len(envs)), np.float32)  # [step, episode]
    taken = np.zeros(rewards.shape, bool)
    features: list[Tensor] = []
    choices: list[Tensor] = []
    while running := [place for place, env in enumerate(envs) if not env.observation.done]:
        step = len(features)
        features.append(_features([envs[place].observation for place in running]))
        with torch.no_grad():
            choices.append(network(features[-1]).softmax(-1).multinomial(1, generator=rng)[:, 0])
        taken[step, running] = True
        for place, choice in zip(running, choices[-1].tolist(), strict=True):
            rewards[step, place] = envs[place].step(ACTIONS[choice]).reward
    return torch.cat(features), torch.cat(choices), torch.from_numpy(_advantages(rewards, taken)[taken])


def _advantages(rewards: np.ndarray, taken: np.ndarray) -> np.ndarray:
    """Each step's discounted return, less the mean over the rollouts of its seed that were still running."""
    returns = rewards.copy()
    for step in reversed(range(len(returns) - 1)):
        returns[step] += DISCOUNT * returns[step + 1]
    by_seed, running = returns.reshape(len(returns), -1, ROLLOUTS), taken.reshape(len(returns), -1, ROLLOUTS)
    baseline = by_seed.sum(-1, keepdims=True) / running.sum(-1, keepdims=True).clip(1)
    advantages: np.ndarray = (by_seed - baseline).reshape(returns.shape).astype(np.float32)
    return advantages


def _loss(network: nn.Module, features: Tensor, choices: Tensor, advantages: Tensor) -> Tensor:
    log_probs = network(features).log_softmax(-1)
    entropy = -(log_probs.exp() * log_probs).sum(-1)
    gain = log_probs.gather(1, choices[:, None])[:, 0] * advantages / (advantages.std() + 1e-3)
    loss: Tensor = -(gain + ENTROPY_BONUS * entropy).mean()
    return loss

"""PPO's update, on whole episodes, and beside it the supervised one."""

import torch
from torch import Tensor

from chemlab_gym.errors import ChemLabError
from chemlab_gym.training.network import LabPolicy
from chemlab_gym.training.practice import Episodes
from chemlab_gym.training.settings import Settings

_WARMING, _COOLING = 0.02, 0.7  # the shares of a run in which the learning rate rises, and falls to 0
_UNTAUGHT = 0.1  # an answer that learns from the reward has far noisier gradients, so its rate falls to this share


def schedule(policy: LabPolicy, settings: Settings, progress: float) -> None:
    rate = settings.learning_rate * min(0.1 + progress / _WARMING, 1, (1 - progress) / _COOLING)
    inference, planner = policy.optimizer.param_groups
    inference["lr"] = rate * (1 if settings.supervised else _UNTAUGHT**progress)
    planner["lr"] = rate * settings.planner_rate
    policy.spread.fill_(settings.first_spread * (settings.last_spread / settings.first_spread) ** progress)


def update(policy: LabPolicy, episodes: Episodes, settings: Settings, progress: float) -> dict[str, float]:
    """Gives the losses of the last batch."""
    count = len(episodes.running)
    batches = min(max(round(settings.rollout_size / settings.batch_size), 1), count)
    for _ in range(settings.n_epochs):
        for chosen in torch.randperm(count).tensor_split(batches):
            losses = _losses(policy, Episodes._make(array[chosen] for array in episodes), settings, progress)
            if not (total := torch.stack(list(losses.values())).sum()).isfinite():
                raise ChemLabError("the training has diverged; lower its learning_rate")
            policy.optimizer.zero_grad()
            torch.autograd.backward(total)
            for group in policy.optimizer.param_groups:
                torch.nn.utils.clip_grad_norm_(group["params"], settings.max_grad_norm, foreach=True)
            policy.optimizer.step()
    return {name: loss.item() for name, loss in losses.items()}


def _losses(policy: LabPolicy, episodes: Episodes, settings: Settings, progress: float) -> dict[str, Tensor]:
    features = policy.features_extractor.along(episodes.states, episodes.entries)
    thought, running, acting = policy.think(features), episodes.running, episodes.acting
    log_probs, answers = thought.design.log_prob(episodes.designs) * acting, episodes.answers[:, None]
    if not settings.supervised:
        log_probs = log_probs + thought.answer.log_prob(answers) * (running.cumsum(1) == running.sum(1, True)) * running
    gain = _clipped_gain(log_probs, episodes, acting if settings.supervised else running, settings.clip_range)
    # A log-probability's gradient grows as the spread falls; this keeps it in step with the value's.
    losses = {
        "policy": -policy.spread * gain,
        "entropy": -policy.spread * settings.ent_coef * (1 - progress) * _mean(thought.design.entropy(), acting),
        "value": settings.vf_coef * _mean((thought.value - episodes.returns).square(), running),
        "overshoot": _mean(thought.design.overshoot(), acting),
    }
    if settings.supervised:  # at every step, and the later ones most
        lateness = running * running.cumsum(1) / running.sum(1, keepdim=True)
        losses["answer"] = -_mean(
            (thought.answer.log_likelihoods(answers) * episodes.weights[:, None]).mean(2), lateness
        )
    else:
        losses["overshoot"] = losses["overshoot"] + _mean(thought.answer.overshoot(), running)
    return losses


def _clipped_gain(log_probs: Tensor, episodes: Episodes, where: Tensor, clip_range: float) -> Tensor:
    advantages = episodes.advantages - _mean(episodes.advantages, where)
    advantages = advantages / (_mean(advantages.square(), where).sqrt() + 1e-8)
    ratio = (log_probs - episodes.log_probs).clamp(max=5).exp()
    return _mean(torch.minimum(advantages * ratio, advantages * ratio.clamp(1 - clip_range, 1 + clip_range)), where)


def _mean(values: Tensor, weights: Tensor) -> Tensor:
    return (values * weights).sum() / weights.sum()

"""PPO's update, on whole episodes, and beside it the answer's, by maximum likelihood."""

import torch
from torch import Tensor

from chemlab_gym.errors import ChemLabError
from chemlab_gym.training.network import LabPolicy
from chemlab_gym.training.rollouts import Rollout
from chemlab_gym.training.settings import Settings

_WARM_UP, _DECAY = 0.02, 0.7  # the shares of a run in which the learning rate rises, and falls to 0


def schedule(policy: LabPolicy, settings: Settings, progress: float) -> None:
    rate = settings.learning_rate * min(0.1 + progress / _WARM_UP, 1, (1 - progress) / _DECAY)
    inference, planner = policy.optimizer.param_groups
    inference["lr"] = rate
    planner["lr"] = rate * settings.planner_rate
    policy.spread.fill_(settings.first_spread * (settings.last_spread / settings.first_spread) ** progress)


def update(policy: LabPolicy, rollout: Rollout, settings: Settings, progress: float) -> dict[str, float]:
    """Gives the losses of the last minibatch."""
    count = len(rollout.running)
    batches = min(max(round(settings.rollout_size / settings.batch_size), 1), count)
    for _ in range(settings.n_epochs):
        for chosen in torch.randperm(count).tensor_split(batches):
            losses = _losses(policy, Rollout._make(array[chosen] for array in rollout), settings, progress)
            if not (total := torch.stack(list(losses.values())).sum()).isfinite():
                raise ChemLabError("the training has diverged; lower its learning_rate")
            policy.optimizer.zero_grad()
            torch.autograd.backward(total)
            for group in policy.optimizer.param_groups:
                torch.nn.utils.clip_grad_norm_(group["params"], settings.max_grad_norm, foreach=True)
            policy.optimizer.step()
    return {name: loss.item() for name, loss in losses.items()}


def _losses(policy: LabPolicy, rollout: Rollout, settings: Settings, progress: float) -> dict[str, Tensor]:
    running, episode = rollout.running, rollout.running.nonzero()[:, 0]
    outputs = policy.outputs(policy.features_extractor.along(rollout.states, rollout.entries, rollout.taken, running))
    acting, lateness = rollout.acting[running], (running.cumsum(1) / running.sum(1, keepdim=True))[running]
    log_ratios = outputs.design.log_prob(rollout.designs[running]) - rollout.log_probs[running]
    gain = _clipped_gain(log_ratios, rollout.advantages[running], acting, settings.clip_range)
    likelihoods = outputs.answer.log_likelihoods(rollout.targets[episode]) * rollout.weights[episode]
    # A log-probability's gradient grows as the spread falls; this keeps it in step with the value's.
    return {
        "policy": -policy.spread * gain,
        "entropy": -policy.spread * settings.ent_coef * (1 - progress) * _mean(outputs.design.entropy(), acting),
        "value": settings.vf_coef * (outputs.value - rollout.returns[running]).square().mean(),
        "overshoot": _mean(outputs.design.overshoot(), acting),
        "answer": -_mean(likelihoods.mean(1), lateness),  # it learns at every step, and at the later ones most
    }


def _clipped_gain(log_ratios: Tensor, advantages: Tensor, where: Tensor, clip_range: float) -> Tensor:
    advantages = advantages - _mean(advantages, where)
    advantages = advantages / (_mean(advantages.square(), where).sqrt() + 1e-8)
    ratio = log_ratios.clamp(max=5).exp()
    return _mean(torch.minimum(advantages * ratio, advantages * ratio.clamp(1 - clip_range, 1 + clip_range)), where)


def _mean(values: Tensor, weights: Tensor) -> Tensor:
    return (values * weights).sum() / weights.sum()

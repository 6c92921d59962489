"""One Bayesian engine for every family, driven by its declared prior and likelihood."""

from chemlab_gym.bayes.belief import Belief
from chemlab_gym.bayes.posterior import Posterior
from chemlab_gym.bayes.simulator import log_likelihood, predict, sample_given, sample_prior, simulate

__all__ = ["Belief", "Posterior", "log_likelihood", "predict", "sample_given", "sample_prior", "simulate"]

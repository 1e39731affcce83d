"""Probability distributions to sample from and to differentiate through."""

from ..compat.left_out import unknown_names_of as _unknown_names_of
from .bernoulli import Bernoulli
from .categorical import Categorical
from .distribution import Distribution
from .kl import kl_divergence
from .normal import Normal

__all__ = ["Bernoulli", "Categorical", "Distribution", "Normal", "kl_divergence"]

__getattr__ = _unknown_names_of(__name__)

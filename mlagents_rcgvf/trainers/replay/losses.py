"""The loss of an actor. It is summed over rows."""

import torch
from torch import Tensor

from mlagents_rcgvf.trainers.common.distribution import ACTION_SCALE, ActionDistribution
from mlagents_rcgvf.trainers.replay.action_features import ActionFeatures

# A softmax has almost no gradient for an option that it has ruled out. So an option that is better
# than the policy's average gets the gradient of at least this probability.
MIN_GRADIENT_PROBABILITY = 0.05
MAX_OPTION_GAIN = 5.0
# A share of the action range. A mean beyond it is penalized, as clipping hides its gradient.
MAX_MEAN = 0.8


def compute_actor_loss(
    policy: ActionDistribution,
    features: ActionFeatures,
    advantages: Tensor,
    temperature: float,
    imitation: tuple[Tensor, Tensor, Tensor] | None,
) -> Tensor:
    """Return a loss whose gradient maximizes E[advantage] + temperature × entropy.

    `advantages` holds the weights w [N, F]. `imitation` holds a weight [N], and the continuous and
    the discrete action whose likelihood it raises.
    """
    *branch_advantages, continuous_advantages = features.split_weights(advantages)
    losses = []
    for branch, (logits, advantage) in enumerate(zip(policy.logits, branch_advantages)):
        log_probs = logits.log_softmax(1)
        with torch.no_grad():
            probs, soft_advantage = log_probs.exp(), advantage - temperature * log_probs
            gain = soft_advantage - (probs * soft_advantage).sum(1, keepdim=True)
            is_allowed = logits > policy.MASKED_LOGIT
            weights = (
                probs * gain
                + MIN_GRADIENT_PROBABILITY * gain.clamp(0, MAX_OPTION_GAIN) * is_allowed
            )
            if imitation:
                weights.scatter_add_(1, imitation[2][:, branch, None], imitation[0][:, None])
        losses.append(-(weights * log_probs).sum())
    if (normal := policy.normal) is not None:
        mean = normal.mean / ACTION_SCALE
        expected = features.compute_polynomial_expectation(normal) * continuous_advantages
        losses.append((mean.abs() - MAX_MEAN).relu().square().sum() - expected.sum())
        if imitation:
            errors = (mean - (imitation[1] / ACTION_SCALE).clamp(-1, 1)).square()
            losses.append(imitation[0] @ errors.sum(1))
    return sum(losses[1:], losses[0])

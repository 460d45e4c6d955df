"""Keys that no longer exist, and the migration of stored configs that contain them."""

MOVE_TO_PARAMETERS = "Rewrite it under 'environment_parameters:', as ML-Agents' manual describes."
REMOVED_KEYS = {
    "discovery": "Delete it.",
    "curriculum": MOVE_TO_PARAMETERS,
    "parameter_randomization": MOVE_TO_PARAMETERS,
}
# A run's configuration.yaml has no version number, but it lists every key of its format.
FORMAT_1_SIGNAL_KEYS = frozenset(
    """
    gamma strength strength_decay_steps gvf_gamma gvf_lambda bonus sensors image_size num_features
    feature_layers feature_units network_settings recurrent use_previous_action
    use_previous_features num_heads head_units separate_heads learning_rate
    learning_rate_decay_steps batch_size num_epoch max_grad_norm scale_inputs scale_bonus
    bonus_exponent episodic discovery ignore_noise fade ignore_done bootstrap_interrupted
    """.split()  # noqa: SIM905
)


def migrate_signal(block: dict) -> dict:
    """Return a signal's block in the current format if a run of format 1 stored it."""
    if block.keys() >= FORMAT_1_SIGNAL_KEYS:
        return {key: value for key, value in block.items() if key != "discovery"}
    return block

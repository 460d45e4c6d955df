"""Hooks into ML-Agents for the plugin's signals, environments, settings and saving."""

"""Workarounds for bugs in mlagents 1.1.0. Each module names the faulty code.

Delete a module once ML-Agents has fixed its bug. Paths are relative to `mlagents/trainers/`.
"""

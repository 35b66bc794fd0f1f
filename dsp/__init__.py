"""Samples to frames. No I/O and no clock."""

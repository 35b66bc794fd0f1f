"""Benchmarks that drive real daemons on temporary state."""

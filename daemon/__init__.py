"""Streams, decision policy, the store and the ZeroMQ loop."""

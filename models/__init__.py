"""Frames to scores. No sockets and no SQL."""

"""Fitting a world to labelled takes. The daemon uses none of this."""

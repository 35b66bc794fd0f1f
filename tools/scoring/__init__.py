"""Enrolment and trial lists through the daemon's own engine, with no store and no memory between trials."""

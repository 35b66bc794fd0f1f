"""Alembic's entry point. `sayso.daemon.store.opening` passes in a connection whose transaction is open."""

from alembic import context

context.configure(connection=context.config.attributes["connection"])
context.run_migrations()

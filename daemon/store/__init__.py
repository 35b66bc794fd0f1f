"""What the daemon keeps, on SQLite or PostgreSQL: a module for each kind of record."""

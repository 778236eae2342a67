"""Draws schemas, data and queries from a seed, and compares pg_penstock with stock PostgreSQL.

docs/correctness.md says what may differ; judge.py enforces it.
"""

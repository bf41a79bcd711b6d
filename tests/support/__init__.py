"""What the scenarios share. `tests/conftest.py` offers most of it as fixtures."""

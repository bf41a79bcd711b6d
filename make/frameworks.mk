.PHONY: test-frameworks

# Each row of docs/frameworks.md, and the other ways into those frameworks. `make test` has two of the rows.
test-frameworks: all venv
	@$(PYTEST) -q tests/integration/frameworks -m ''

.PHONY: test-scale-out

test-scale-out: build/profgate venv
	@$(PYTEST) -q -s -m slow tests/integration/kafka

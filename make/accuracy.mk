# docs/accuracy.md has the method and the figures. ACCURACY="--workloads locks --jdks 21" runs a part.
.PHONY: accuracy

accuracy: all venv
	@PYTHONPATH=tests $(PYTHON) -m accuracy.main build/accuracy $(ACCURACY)

# docs/causes.md has the method and the figures. CAUSES="--setups virtual-25 --rounds waits" runs a part.
.PHONY: accuracy-causes
accuracy-causes: all venv
	@PYTHONPATH=tests $(PYTHON) -m accuracy.causes build/accuracy-causes $(CAUSES)

# The slow ones need a Kafka broker, and root for a control group.
.PHONY: test-causes
test-causes: all venv
	@$(PYTEST) -q -m '' tests/integration/causes

# With those that are too long for `make test`.
.PHONY: test-accuracy
test-accuracy: all venv
	@$(PYTEST) -q -m '' tests/integration/accuracy tests/integration/end_to_end/test_live_accuracy.py

# docs/accuracy.md has the method and the figures. ACCURACY="--workloads locks --jdks 21" runs a part.
.PHONY: accuracy

accuracy: all venv
	@PYTHONPATH=tests $(PYTHON) -m accuracy.main build/accuracy $(ACCURACY)

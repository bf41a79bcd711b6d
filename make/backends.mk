.PHONY: test-pyroscope-fleet

test-pyroscope-fleet: build/profgate venv
	@ulimit -n 8192 && $(PYTEST) -q -s -m slow tests/integration/exporters/test_pyroscope_fleet.py

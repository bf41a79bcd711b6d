# What a release promises. docs/contributing.md explains both.
.PHONY: surface capture-agent

surface: all venv
	@PYTHONPATH=tests:packaging $(PYTHON) -m support.surface

capture-agent: all build/shop.jar venv
	@PYTHONPATH=tests $(PYTHON) -m support.agent_capture

# The agent's benchmarks and its soak. docs/benchmarks.md has their method and figures.

AGENT_BENCH_USUAL := throughput unsampled activation
AGENT_BENCH_PARTS := $(AGENT_BENCH_USUAL) events live parking
.PHONY: agent-bench $(AGENT_BENCH_PARTS:%=agent-bench-%) agent-soak

# One after another, also under -j.
agent-bench:
	@for part in $(AGENT_BENCH_USUAL); do $(MAKE) -s agent-bench-$$part && echo || exit; done

# LENGTH is in seconds, or for `activation` in forks.
$(AGENT_BENCH_PARTS:%=agent-bench-%): agent-bench-%: build/profgate-agent.jar venv
	@PYTHONPATH=tests $(PYTHON) tests/bench/agent/main.py build/agent-bench $* $(LENGTH)

# SOAK_OPTIONS="--minutes 60 --jdk 25"
agent-soak: all venv
	@PYTHONPATH=tests $(PYTHON) tests/soak/agent_soak.py build/agent-soak $(SOAK_OPTIONS)

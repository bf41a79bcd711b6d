.PHONY: test test-tools test-unit test-unit-address test-scenarios test-scenarios-address test-shared \
	check-recordings check-correlation ci

# Scenarios mostly wait, so more of them run at once than there are cores.
SCENARIO_JOBS ?= 3
SCENARIOS = $(PYTEST) -q -n $(SCENARIO_JOBS) --dist loadgroup --durations 10 --junitxml $(RESULTS)/pytest.xml
CTEST = ctest -j $(JOBS) --output-on-failure --no-tests=error --timeout 300 --output-junit $(RESULTS)/ctest.xml
STAGES = $(PYTHON) scripts/stages.py build/results

# The checks that need recordings which we may not copy. They run where ../shared is present.
SHARED_STAGES := $(if $(wildcard ../shared/checks),test-shared check-recordings check-correlation)

test: all build/shop.jar test-tools
	@$(STAGES) $(TEST_STAGES) test-scenarios

ci: venv
	@$(STAGES) all test-tools $(LINT_STAGES) $(TEST_STAGES) test-scenarios $(SHARED_STAGES)

test-tools: packages venv
	@scripts/setup packages test
	@scripts/setup jars
	@scripts/setup jdk 8 25
	@scripts/setup peers

test-unit: build/CMakeFiles/rules.ninja
	@cmake --build build -j $(JOBS)
	@$(CTEST) --test-dir build

test-unit-address: build-address/CMakeFiles/rules.ninja
	@cmake --build build-address -j $(JOBS)
	@UBSAN_OPTIONS=halt_on_error=1:print_stacktrace=1 $(CTEST) --test-dir build-address

test-scenarios: all build/shop.jar venv
	@$(SCENARIOS) tests/integration

test-scenarios-address: all build-address/profgate build/shop.jar venv
	@PROFGATE_BINARY=build-address/profgate $(SCENARIOS) tests/integration --ignore tests/integration/agent

test-shared: all venv
	@$(SCENARIOS) tests/shared

check-recordings check-correlation: check-%: build/profgate venv
	@$(PYTHON) ../shared/checks/$*

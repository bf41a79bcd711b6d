.PHONY: test test-tools test-unit test-unit-address test-scenarios test-scenarios-alone \
	test-scenarios-address test-scenarios-thread test-shared check-recordings check-correlation ci

# Scenarios mostly wait, so more of them run at once than there are cores.
SCENARIO_JOBS ?= 3
SCENARIOS = $(PYTEST) -q -n $(SCENARIO_JOBS) --dist loadgroup --durations 10 --junitxml $(RESULTS)/pytest.xml
CTEST = ctest -j $(JOBS) --output-on-failure --no-tests=error --timeout 300 --output-junit $(RESULTS)/ctest.xml
STAGES = $(PYTHON) scripts/stages.py build/results
SCENARIO_STAGES := test-scenarios test-scenarios-alone

# The checks that need recordings which we may not copy. They run where ../shared is present.
SHARED_STAGES := $(if $(wildcard ../shared/checks),test-shared check-recordings check-correlation)

test: all build/shop.jar test-tools
	@$(STAGES) $(TEST_STAGES) $(SCENARIO_STAGES)

ci: venv
	@$(STAGES) all test-tools $(LINT_STAGES) $(TEST_STAGES) $(SCENARIO_STAGES) $(SHARED_STAGES)

test-tools: packages venv
	@scripts/setup packages test
	@scripts/setup jars
	@scripts/setup kafka
	@scripts/setup spring
	@scripts/setup jdk 8 25
	@scripts/setup peers

test-unit: build/build.ninja
	@cmake --build build -j $(JOBS) --target unit_tests
	@$(CTEST) --test-dir build

test-unit-address: build-address/build.ninja
	@cmake --build build-address -j $(JOBS) --target unit_tests
	@UBSAN_OPTIONS=halt_on_error=1:print_stacktrace=1 $(CTEST) --test-dir build-address

test-scenarios: all build/shop.jar venv
	@$(SCENARIOS) tests/integration -m 'not slow and not alone'

test-scenarios-alone: all build/shop.jar venv
	@$(SCENARIOS) tests/integration -m 'not slow and alone' -n 0

test-scenarios-address: all build-address/profgate build/shop.jar venv
	@PROFGATE_BINARY=build-address/profgate $(SCENARIOS) tests/integration \
		--ignore tests/integration/agent -m 'not slow and not release_build'

# TSan cannot follow librdkafka's C11 threads.
test-scenarios-thread: all build-thread/profgate build/shop.jar venv
	@PROFGATE_BINARY=build-thread/profgate $(SCENARIOS) tests/integration --ignore tests/integration/kafka \
		--ignore tests/integration/agent -m 'not slow and not release_build'

test-shared: all venv
	@$(SCENARIOS) tests/shared

check-recordings check-correlation: check-%: build/profgate venv
	@$(PYTHON) ../shared/checks/$*

.PHONY: compare-inferred-spans
compare-inferred-spans: all venv
	@PYTHONPATH=tests $(PYTHON) tests/bench/compare_inferred_spans.py

# Shows that the two commands need nothing done by hand.
.PHONY: test-fresh-root
test-fresh-root:
	rm -rf --one-file-system build-fresh-root
	scripts/fresh-root build-fresh-root demo test

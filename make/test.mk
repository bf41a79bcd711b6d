.PHONY: test test-tools test-unit test-unit-address test-scenarios test-scenarios-alone \
	test-scenarios-address test-scenarios-thread test-shared check-recordings check-correlation \
	test-sanitized test-main-address test-main-thread test-public-recordings totals

# Scenarios mostly wait, so more of them run at once than there are cores.
SCENARIO_JOBS ?= 3
SCENARIOS = $(PYTEST) -q -n $(SCENARIO_JOBS) --dist loadgroup --durations 10 --junitxml $(RESULTS)/pytest.xml
CTEST = ctest -j $(JOBS) --output-on-failure --no-tests=error --timeout 300 --output-junit $(RESULTS)/ctest.xml
STAGES = $(PYTHON) scripts/stages.py build/results
SCENARIO_STAGES := test-scenarios test-scenarios-alone

# What CI runs under the sanitizers. test-scenarios-address and test-scenarios-thread run all of the gateway's.
MAIN_SCENARIOS := $(addprefix tests/integration/,correlate processors viewer/test_api.py \
	store/test_store_queries.py receivers/test_http.py exporters/test_otlp_answers.py gateway/test_reload.py \
	gateway/test_no_loss_by_default.py gateway/test_storage.py gateway/test_wait_for_result.py)

test: all build/shop.jar build/orders.jar test-tools
	@$(STAGES) $(TEST_STAGES) $(SCENARIO_STAGES)

test-sanitized: venv
	@$(STAGES) test-main-address test-main-thread

# These need recordings that we may not copy, from ../shared.
test-public-recordings: venv
	@$(STAGES) test-shared check-recordings check-correlation

# Of all the stages that have run.
totals: venv
	@$(STAGES)

test-tools: packages venv
	@scripts/setup packages test
	@scripts/setup jars
	@scripts/setup kafka
	@scripts/setup spring
	@scripts/setup frameworks boot3-mvc boot3-webflux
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

test-scenarios-alone: all build/shop.jar build/orders.jar venv
	@$(SCENARIOS) tests/integration -m 'not slow and alone' -n 0

test-scenarios-address: all build-address/profgate build/shop.jar build/orders.jar venv
	@PROFGATE_BINARY=build-address/profgate $(SCENARIOS) tests/integration \
		--ignore tests/integration/agent -m 'not slow and not release_build'

# TSan cannot follow librdkafka's C11 threads.
test-scenarios-thread: all build-thread/profgate build/shop.jar build/orders.jar venv
	@PROFGATE_BINARY=build-thread/profgate $(SCENARIOS) tests/integration --ignore tests/integration/kafka \
		--ignore tests/integration/agent -m 'not slow and not release_build'

test-main-address test-main-thread: test-main-%: all build-%/profgate build/shop.jar venv
	@PROFGATE_BINARY=build-$*/profgate $(SCENARIOS) $(MAIN_SCENARIOS) -m 'not slow and not alone and not release_build'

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

.PHONY: test-scale-out bench-kafka

test-scale-out: build/profgate venv
	@$(PYTEST) -q -s -m slow tests/integration/kafka

bench-kafka: build/profgate venv
	@cmake --build build -j $(JOBS) --target sink_bench
	@$(BENCH_PYTHON) tests/bench/kafka_bench.py $(ROWS)

# docs/benchmarks.md has the methods and the figures.
.PHONY: bench-diff bench-week test-leaks test-tails

# WORKLOAD=Checkout takes the program whose speed depends on the JIT's choices.
bench-diff: all venv
	@rm -rf build/bench/diff
	@$(BENCH_PYTHON) tests/bench/diff_bench.py build/bench/diff $(WORKLOAD)

# HOURS=168 generates every hour of the week, which takes hours.
bench-week: build/profgate venv
	@cmake --build build -j $(JOBS) --target store_fill_bench store_repeat_bench
	@rm -rf build/bench/week
	@$(BENCH_PYTHON) tests/bench/week_bench.py build/bench/week $(HOURS)
	@rm -rf build/bench/week

test-leaks: all venv
	@$(PYTEST) -q -s -m slow tests/integration/answers/test_real_programs.py

test-tails: build/profgate venv
	@HEALTHY_SERVICES=600 $(PYTEST) -q -s tests/integration/answers/test_explain.py -k 'tail or healthy'

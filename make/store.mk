# docs/benchmarks.md has the method and the figures. HOURS=1 leaves out the large store, which takes 4 GB.
.PHONY: bench-store

bench-store: build/profgate venv
	@cmake --build build -j $(JOBS) --target store_fill_bench
	@rm -rf build/bench/store
	@$(BENCH_PYTHON) tests/bench/store_bench.py build/bench/store $(HOURS)
	@rm -rf build/bench/store

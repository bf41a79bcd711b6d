.PHONY: bench-correlate

bench-correlate: build/profgate
	@cmake --build build --target correlate_bench >/dev/null
	@build/correlate_bench

.PHONY: bench-correlate

bench-correlate: build/profgate
	@cmake --build build --target correlate_bench correlate_fleet_bench >/dev/null
	@build/correlate_bench; status=$$?; build/correlate_fleet_bench && exit $$status

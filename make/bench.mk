# docs/benchmarks.md has the method and the figures. BENCH="kafka" takes only those recordings, and
# ROWS="spans workers" only those rows of the gateway.
.PHONY: bench bench-transcode bench-gateway bench-gateway-tools bench-tools bench-convert

BENCH_PYTHON = PYTHONPATH=tests $(PYTHON)

build/bench/jfr-parser: $(wildcard tests/bench/peers/jfr-parser/*)
	"$$(scripts/setup go)" build -C tests/bench/peers/jfr-parser -buildvcs=false -o $(CURDIR)/$@ .

build/bench/JavaReaders.class: tests/bench/peers/java/JavaReaders.java | packages
	@scripts/setup jars jfr-converter
	javac -Xlint:all -Werror -cp $(JARS)/jfr-converter.jar -d build/bench $<

bench-tools: build/profgate build/bench/jfr-parser build/bench/JavaReaders.class venv
	@cmake --build build -j $(JOBS) --target transcode_bench

bench-transcode: bench-tools
	@$(BENCH_PYTHON) tests/bench/transcode.py $(BENCH)

bench-gateway-tools: build/profgate build/bench/jfr-parser venv
	@cmake --build build -j $(JOBS) --target sink_bench workers_bench
	@scripts/setup peers collector-optimised

bench-gateway: bench-gateway-tools
	@$(BENCH_PYTHON) tests/bench/gateway_bench.py $(ROWS)

# One after the other, even under `make -j`.
bench: bench-tools bench-gateway-tools
	@$(MAKE) -s bench-transcode
	@$(MAKE) -s bench-gateway
	@$(PYTHON) tests/bench/plot.py build/bench build/bench/performance.svg

bench-convert: build/profgate venv
	@$(BENCH_PYTHON) tests/bench/convert_scale.py

# docs/performance.md has the method and the figures. `make bench BENCH="kafka"` takes only those recordings.
.PHONY: bench bench-tools bench-convert

BENCH_PYTHON = PYTHONPATH=tests $(PYTHON)

build/bench/jfr-parser: $(wildcard tests/bench/peers/jfr-parser/*)
	"$$(scripts/setup go)" build -C tests/bench/peers/jfr-parser -buildvcs=false -o $(CURDIR)/$@ .

build/bench/JavaReaders.class: tests/bench/peers/java/JavaReaders.java | packages
	@scripts/setup jars jfr-converter
	javac -Xlint:all -Werror -cp $(JARS)/jfr-converter.jar -d build/bench $<

bench-tools: build/profgate build/bench/jfr-parser build/bench/JavaReaders.class venv
	@cmake --build build -j $(JOBS) --target transcode_bench

bench: bench-tools
	@$(BENCH_PYTHON) tests/bench/transcode.py $(BENCH)

bench-convert: build/profgate venv
	@$(BENCH_PYTHON) tests/bench/convert_scale.py

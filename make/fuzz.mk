# `make fuzz` runs every target for FUZZ_SECONDS; `make fuzz-jfr` runs one. docs/contributing.md has the rest.
.PHONY: fuzz

FUZZ_SECONDS ?= 600

build-fuzz/CMakeFiles/rules.ninja: | packages
	@scripts/setup packages lint
	cmake -S . -B build-fuzz -G Ninja -DPROFGATE_SANITIZE=address -DCMAKE_C_COMPILER=clang \
		-DCMAKE_C_FLAGS=-fsanitize=fuzzer-no-link

build-fuzz/fuzzer: build-fuzz/CMakeFiles/rules.ninja FORCE
	@cmake --build build-fuzz -j $(JOBS) --target fuzzer

fuzz: build-fuzz/fuzzer
	@$(MAKE) --no-print-directory -k $$(build-fuzz/fuzzer | sed 's/^/fuzz-/')

fuzz-%: build-fuzz/fuzzer
	@mkdir -p build-fuzz/corpus/$* build-fuzz/findings/$*
	FUZZ_TARGET=$* FUZZ_SEEDS=build-fuzz/corpus/$* build-fuzz/fuzzer build-fuzz/corpus/$* \
		-max_total_time=$(FUZZ_SECONDS) -timeout=25 -verbosity=0 -print_final_stats=1 \
		-artifact_prefix=build-fuzz/findings/$*/

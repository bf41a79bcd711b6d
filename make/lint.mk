.PHONY: lint format lint-tools lint-layers lint-c-format lint-c lint-clang lint-python lint-shell lint-go lint-java-format

LINT_STAGES += lint-layers lint-c-format lint-c lint-clang lint-python lint-shell lint-go lint-java-format

sources = $(wildcard $(shell git ls-files --cached --others --exclude-standard $(1)))
JAVA_FORMAT = java -XX:TieredStopAtLevel=1 -jar $(JARS)/google-java-format.jar
# `make lint-c TIDY_FILES=gateway/net/*.c` checks only those.
TIDY_FILES ?= $(call sources,'*.c')

lint: lint-tools
	@$(STAGES) $(LINT_STAGES)

lint-tools: packages venv
	@scripts/setup packages lint
	@scripts/setup jars google-java-format

format: lint-tools page-format
	@clang-format -i $(call sources,'*.c' '*.h')
	@$(VENV)/ruff check -q --select I --fix && $(VENV)/ruff format -q
	@$(JAVA_FORMAT) --replace $(call sources,'*.java')
	@"$$("$$(scripts/setup go)" env GOROOT)/bin/gofmt" -w tests/peers

lint-layers: venv
	@$(PYTHON) scripts/check_layers.py gateway

lint-c-format: lint-tools
	@clang-format --dry-run --Werror $(call sources,'*.c' '*.h')

# After the build, which generates some headers. This also shows clang's own warnings, and with -Wcomma
# refuses two acts in one expression.
lint-c: lint-tools build/profgate
	@printf '%s\n' $(TIDY_FILES) | xargs -P $(JOBS) -n 4 clang-tidy -p build --quiet \
		--extra-arg=-Wcomma --extra-arg=-fno-caret-diagnostics --extra-arg=-Wno-unknown-warning-option \
		--extra-arg=-Wno-ignored-optimization-argument

# Clang finds its warnings before it optimises, so the quickest build shows them all.
lint-clang: lint-tools
	@cmake -S . -B build-clang -G Ninja -DCMAKE_C_COMPILER=clang -DCMAKE_BUILD_TYPE=Debug --log-level=WARNING
	@cmake --build build-clang -j $(JOBS) --target profgate

lint-python: venv
	@$(VENV)/ruff check -q
	@$(VENV)/ruff format -q --diff
	@$(VENV)/mypy

lint-shell: lint-tools
	@shellcheck $$(grep -lE '^#!.*(/| )(ba)?sh$$' $(call sources,) --binary-files=without-match)

# With the flags of the peers' build, so that the compiled dependencies are reused.
lint-go:
	@go=$$(scripts/setup go) && ! "$$("$$go" env GOROOT)/bin/gofmt" -d tests/peers | grep . && \
		for peer in collector pyroscope; do \
			"$$go" vet -C tests/peers/$$peer -gcflags='all=-N -l -dwarf=false' . || exit; \
		done

lint-java-format: lint-tools
	@$(JAVA_FORMAT) --dry-run --set-exit-if-changed $(call sources,'*.java')

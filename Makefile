# `make` builds the gateway and the agent. docs/contributing.md lists the other targets.

PROFGATE_CACHE ?= $(or $(XDG_CACHE_HOME),$(HOME)/.cache)/profgate
export PROFGATE_CACHE

VENV := $(PROFGATE_CACHE)/venv/bin
PYTHON := $(VENV)/python
PYTEST := $(VENV)/pytest
JARS := $(PROFGATE_CACHE)/jars
JOBS ?= $(shell nproc)

# A stage is a target that `make test` or `make lint` runs and times. A topic in make/ adds its own.
# A test stage writes JUnit XML to $(RESULTS), from which the totals are counted.
TEST_STAGES := test-unit test-unit-address
LINT_STAGES :=
RESULTS = $(CURDIR)/build/results/$@

.DEFAULT_GOAL := all
.DELETE_ON_ERROR:
.PHONY: all gateway packages venv demo clean

all: build/profgate build/profgate-agent.jar

include $(sort $(wildcard make/*.mk))

packages:
	@scripts/setup packages build

venv:
	@scripts/setup venv

build/build.ninja: | packages
	cmake -S . -B build -G Ninja

# build-address (ASan and UBSan) and build-thread (TSan).
build-%/build.ninja: | packages
	cmake -S . -B build-$* -G Ninja -DPROFGATE_SANITIZE=$*

.PRECIOUS: build-%/build.ninja

# Ninja knows whether these are up to date.
build/profgate: build/build.ninja FORCE
	@cmake --build build -j $(JOBS) --target profgate

build-%/profgate: build-%/build.ninja FORCE
	@cmake --build build-$* -j $(JOBS) --target profgate

gateway: build/profgate

build/profgate-agent.jar: | packages

build/shop.jar: $(shell find demo/shop -name '*.java') | packages
	@rm -rf build/shop
	javac --release 8 -Xlint:all,-options -Werror -d build/shop $^
	jar --create --file $@ --main-class com.example.shop.Shop -C build/shop .

build/orders.jar: $(shell find demo/orders -name '*.java') | packages
	@scripts/setup jars hikaricp slf4j-api
	@rm -rf build/orders
	javac --release 17 -Xlint:all -Werror -cp $(JARS)/hikaricp.jar:$(JARS)/slf4j-api.jar -d build/orders $^
	jar --create --file $@ -C build/orders .

demo: all build/shop.jar build/orders.jar venv
	@PYTHONPATH=tests $(PYTHON) demo/demo.py build/demo

clean:
	rm -rf build build-*/ agent/target

FORCE:

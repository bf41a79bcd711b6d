# Installing and packing. docs/install.md has the layout.
.PHONY: installable install package deb tarball container-tools test-install test-image test-arm64

PREFIX ?= /usr/local

build/profgate-agent.jar: LICENSE NOTICE

installable: all
	@scripts/setup packages package
	@cmake --build build -j $(JOBS) --target manuals

install: installable
	@cmake --install build --prefix "$(PREFIX)"

package: deb tarball

deb tarball: installable
	@packaging/make-package $@ build build/packages

test-scenarios: installable
test-tools: container-tools

container-tools:
	@scripts/setup containers

# These build HEAD from nothing in new Debian 12 roots, and need root.
test-install test-image test-arm64: test-%: build/profgate build/shop.jar venv
	@scripts/setup packages test
	rm -rf --one-file-system build-roots-$*
	@PROFGATE_ROOTS=$(CURDIR)/build-roots-$* $(PYTEST) -q -rP -m slow tests/integration/install/test_$*_in_a_root.py

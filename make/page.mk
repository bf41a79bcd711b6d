# The TypeScript under gateway/viewer. CMake builds it; these targets check and format it.

LINT_STAGES += page-lint
.PHONY: page-lint page-format screenshots

PAGE_TOOLS := gateway/viewer/node_modules/.package-lock.json

$(PAGE_TOOLS): gateway/viewer/package-lock.json | packages
	cd gateway/viewer && npm ci --ignore-scripts --prefer-offline --no-audit --no-fund --loglevel=error

page-lint: $(PAGE_TOOLS)
	cd gateway/viewer && npm run --silent lint

page-format: $(PAGE_TOOLS)
	cd gateway/viewer && npm run --silent format

# Every view at three widths, in light and dark, to look at after a change. One picture is the README's picture.
screenshots: all build/shop.jar venv
	@scripts/setup packages test
	@PYTHONPATH=tests $(PYTHON) demo/screenshots.py build/screenshots
	cp build/screenshots/waterfall.png docs/images/waterfall.png

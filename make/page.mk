# The TypeScript under gateway/viewer. CMake builds it; these targets check and format it.

LINT_STAGES += page-lint
.PHONY: page-lint page-format

PAGE_TOOLS := gateway/viewer/node_modules/.package-lock.json

$(PAGE_TOOLS): gateway/viewer/package-lock.json | packages
	cd gateway/viewer && npm ci --ignore-scripts --prefer-offline --no-audit --no-fund --loglevel=error

page-lint: $(PAGE_TOOLS)
	cd gateway/viewer && npm run --silent lint

page-format: $(PAGE_TOOLS)
	cd gateway/viewer && npm run --silent format

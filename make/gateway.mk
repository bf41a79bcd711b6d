.PHONY: settings-page test-crashes test-overload soak

GATEWAY_TESTS := tests/integration/gateway

settings-page: build/profgate
	build/profgate components > docs/settings.md

test-crashes: build/profgate venv
	@$(PYTEST) -q -s -m slow $(GATEWAY_TESTS) -k kills

test-overload: build/profgate venv
	@$(PYTEST) -q -s -m slow $(GATEWAY_TESTS) -k overload

soak: build/profgate venv
	@ulimit -n 8192 && $(PYTEST) -q -s -m slow $(GATEWAY_TESTS) -k soak

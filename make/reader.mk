# The long forms of the JFR reader's tests.
.PHONY: test-reader-all-jdks test-large-recording test-every-byte

test-reader-all-jdks: build/profgate venv
	@$(PYTEST) -q -m '' tests/integration/convert/test_real_jvms.py

test-large-recording: build/profgate venv
	@$(PYTEST) -q -m slow tests/integration/convert/test_scale.py

test-every-byte: build-address/profgate
	@cmake --build build-address -j $(JOBS) --target jfr_test
	JFR_TEST_EVERY_BYTE=1 build-address/jfr_test

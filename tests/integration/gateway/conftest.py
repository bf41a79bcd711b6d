import pytest

from support.backends import Answer, HttpBackend


class PickyBackend(HttpBackend):
    """Answers 503 to the requests for which `fails` is true, at once or with `hangs` at the next answer()."""

    hangs = False

    def fails(self, request):
        return False

    def _take(self, request):
        if not self.fails(request):
            return super()._take(request)
        with self._changed:
            self.requests.append(request)
            version = self._script_version
            self._changed.wait_for(lambda: not self.hangs or self._script_version != version)
        return Answer(503)


@pytest.fixture
def picky(cleanup):
    backend = PickyBackend()
    cleanup.callback(backend.stop)
    return backend

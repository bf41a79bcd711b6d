"""Nothing that a release has offered may disappear."""

import pytest

from support import surface


@pytest.mark.parametrize("kinds", surface.PARTS, ids=lambda kinds: kinds[0])
def test_all_that_was_released_is_still_there(kinds):
    released = {item for item in surface.released() if item.split()[0] in kinds}

    gone = sorted(released - set(surface.PARTS[kinds]()))

    assert released, "run `make surface`"
    assert not gone, "users rely on these:\n" + "\n".join(gone)


def test_every_line_of_the_list_is_checked():
    assert {item.split()[0] for item in surface.released()} == {k for kinds in surface.PARTS for k in kinds}

import pytest

from support import otlp


class Converter:
    """Runs `convert` on a path, or on chunks or bytes through stdin."""

    def __init__(self, profgate):
        self.profgate = profgate

    def run(self, source, *flags):
        if hasattr(source, "exists"):
            return self.profgate("convert", source, *flags)
        parts = source if isinstance(source, list) else [source]
        return self.profgate("convert", "-", *flags, stdin=b"".join(map(bytes, parts)))

    def output(self, source, *flags, code=0):
        run = self.run(source, *flags)
        assert run.returncode == code, run.stderr.decode()
        return run.stdout

    def stacks(self, source, *flags, code=0):
        lines = self.output(source, *flags, code=code).decode().split("\n")[:-1]
        return {stack: int(value) for stack, value in (line.rsplit(" ", 1) for line in lines)}

    def total(self, source, *flags, code=0):
        return sum(self.stacks(source, *flags, code=code).values())

    def request(self, source, *flags):
        return otlp.ProfilesRequest.FromString(self.output(source, "--format", "otlp", *flags))

    def samples(self, source, *flags):
        return otlp.samples_of([self.request(source, *flags)])

    def complaint(self, source, *flags, code):
        run = self.run(source, *flags)
        assert run.returncode == code, run.stderr.decode()
        assert bool(run.stdout) == (code in (0, 3))
        return run.stderr.decode()


@pytest.fixture
def convert(profgate):
    return Converter(profgate)

"""Where the product and the tools are. A tool that is missing gets installed; it never skips a test."""

import functools
import os
import subprocess
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
SHARED = ROOT.parent / "shared"
CACHE = Path(
    os.environ.get("PROFGATE_CACHE")
    or Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "profgate"
)


def _built(variable: str, default: str) -> Path:
    path = Path(os.environ.get(variable) or ROOT / default).absolute()
    if not path.exists():
        raise FileNotFoundError(f"{path} is missing: run `make`, or set {variable}")
    return path


def binary() -> Path:
    return _built("PROFGATE_BINARY", "build/profgate")


def agent_jar() -> Path:
    return _built("PROFGATE_AGENT_JAR", "build/profgate-agent.jar")


def shop_jar() -> Path:
    return _built("PROFGATE_SHOP_JAR", "build/shop.jar")


@functools.cache
def _setup(*arguments: str) -> None:
    subprocess.run([ROOT / "scripts/setup", *arguments], check=True)


def jar(name: str) -> Path:
    """A jar by its name in scripts/jars.txt."""
    _setup("jars", name)
    path = CACHE / "jars" / f"{name}.jar"
    if not path.exists():
        raise FileNotFoundError(f"scripts/jars.txt has no {name}")
    return path


def peer(name: str) -> Path:
    """The program `collector`, `kafka-collector`, `jaeger`, `pyroscope` or `pprof`."""
    _setup("peers", name)
    return CACHE / "bin" / name


def container_tool(name: str) -> Path:
    """The program `docker-compose` or `kubectl`."""
    _setup("containers")
    return next(CACHE.glob(f"*/bin/{name}"))


def kafka() -> Path:
    """A folder with the jars of a Kafka broker."""
    _setup("kafka")
    return CACHE / "kafka"


def spring() -> Path:
    """A folder with the jars of Spring Boot, Hibernate and H2."""
    _setup("spring")
    return CACHE / "spring"


def framework(name: str) -> Path:
    """The runnable jar of a service in tests/workloads/frameworks, such as `boot3-mvc` or `quarkus`."""
    _setup("frameworks", name)
    jar = "quarkus/target/quarkus-app/quarkus-run.jar" if name == "quarkus" else "boot/target/orders.jar"
    return CACHE / "frameworks" / name / jar


def jdk(version: int) -> Path:
    """A folder that holds bin/java, bin/javac and, from 11 on, bin/jfr."""
    _setup("jdk", str(version))
    return CACHE / f"jdk-{version}" / "lib" / "jvm" if version > 8 else CACHE / f"jdk-{version}"

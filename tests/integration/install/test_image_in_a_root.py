"""The Dockerfile's steps, and our containers of the Compose file. `make test-image` runs these."""

import shutil
import subprocess

import pytest
import yaml

from support.dockerfile import Builder
from support.installed import assert_a_slow_span_shows_its_method
from support.paths import ROOT
from support.process import Process

pytestmark = [pytest.mark.slow, pytest.mark.timeout(3600)]

SERVICES = yaml.safe_load((ROOT / "docker/compose.yaml").read_text())["services"]
NOT_LOCALHOST = "127.0.0.2"


@pytest.fixture(scope="module")
def builder(roots, tmp_path_factory):
    context = tmp_path_factory.mktemp("context")
    subprocess.run(["git", "clone", "-q", "--no-hardlinks", ROOT, context], check=True)
    return Builder(context, roots)


@pytest.fixture
def container(network, watch, new_folder):
    def start(image, *words, env=None):
        command = [*network.enter, *image.command(*words, env=env)]
        return watch(Process("container", command, new_folder("container")))

    return start


def test_the_image_runs_as_non_root_on_all_addresses_and_checks_its_health(builder, network, container, head):
    image = builder.build("profgate")
    health_check = image.command(*image.commands["HEALTHCHECK"])
    assert f"(commit {head})" in network.run(image.command("profgate", "--version")).stdout
    assert network.run(health_check).returncode != 0

    gate = container(image)
    gate.wait_for_log("is ready")

    assert network.run(health_check).returncode == 0
    assert image.path("store.db").stat().st_uid == 10001
    assert "profgate" in network.curl(f"{NOT_LOCALHOST}:4320")
    assert gate.stop() == 0


def test_the_shop_of_the_compose_file_gets_inferred_spans(builder, network, container):
    image, shop_image = builder.build("profgate"), builder.build("shop")
    for each in (image, shop_image):
        each.path("/etc/hosts").write_text(f"127.0.0.1 localhost\n{NOT_LOCALHOST} {' '.join(SERVICES)}\n")
    for volume in SERVICES["profgate"]["volumes"]:
        source, target, _ = volume.split(":")
        shutil.copy(ROOT / "docker" / source, image.path(target))
    gate = container(image, *image.commands["ENTRYPOINT"], *SERVICES["profgate"]["command"])
    gate.wait_for_log("is ready")

    shop = container(shop_image, env=SERVICES["shop"]["environment"])
    container(image, *SERVICES["customers"]["entrypoint"], *SERVICES["customers"]["command"])

    assert_a_slow_span_shows_its_method(network, shop)
    assert "GET /catalog" in network.curl("localhost:4320/api/v1/endpoints?service=shop")

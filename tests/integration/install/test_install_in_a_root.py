"""From a git URL to a running gateway, in minimal Debian roots. `make test-install` runs these."""

import shutil
import subprocess

import pytest

from support.debian_root import DebianRoot
from support.installed import assert_a_slow_span_shows_its_method, shop_command, unit_values
from support.paths import ROOT
from support.process import Process

pytestmark = [pytest.mark.slow, pytest.mark.timeout(3600)]


@pytest.fixture(scope="module")
def from_git(roots):
    """A root that has cloned and installed profgate, then lost the clone. It has packed /packages."""
    root = DebianRoot(roots / "from-git")
    root.install("git", "make")
    root.shell("rm -rf /packages /origin.git /checkout /usr/local/etc/profgate")
    subprocess.run(["git", "clone", "-q", "--bare", "--no-hardlinks", ROOT, root / "origin.git"], check=True)
    root.shell("git clone file:///origin.git /checkout && cd /checkout && make install package agent-install")
    root.shell("mv /checkout/build/packages /packages && rm -rf /checkout /origin.git")
    return root


@pytest.fixture
def run_the_main_job(network, watch, new_folder, head):
    def run(root, prefix):
        """Starts the service as its unit says, since no systemd runs in a root. The JVM stays outside."""
        assert f"(commit {head})" in root.shell("profgate --version")
        unit = root / f"{prefix}/lib/systemd/system/profgate.service"
        [name], [start], [state] = (
            unit_values(unit, key) for key in ("User", "ExecStart", "WorkingDirectory")
        )
        root.shell(f"rm -rf {state} && install -d -o {name} -g {name} {state}")
        user = root.shell(f"getent passwd {name} | cut -d: -f3,4").strip()
        command = root.command(*start.split(), user=user, cwd=state)
        gate = watch(Process("gateway", [*network.enter, *command], new_folder("gateway")))
        gate.wait_for_log("is ready")
        jar = root / f"{prefix}/share/profgate/profgate-agent.jar"
        shop = watch(Process("shop", [*network.enter, *shop_command(jar)], new_folder("shop")))

        assert_a_slow_span_shows_its_method(network, shop)

        shop.stop()
        assert gate.stop() == 0
        assert (root / f"{state}/store.db").stat().st_uid != 0

    return run


def test_an_install_from_a_git_url_does_the_main_job_without_its_checkout(from_git, run_the_main_job):
    from_git.install("systemd-standalone-sysusers")
    from_git.shell("systemd-sysusers profgate.conf")
    run_the_main_job(from_git, "/usr/local")


def test_the_agent_is_in_the_maven_repository_with_sources_and_javadoc(from_git):
    [folder] = (from_git / "root/.m2/repository/io/profgate/profgate-agent").glob("*/")
    for kind, entry in {"": "class", "-sources": "java", "-javadoc": "html"}.items():
        jar = folder.relative_to(from_git.folder) / f"profgate-agent-{folder.name}{kind}.jar"
        assert f"io/profgate/Profgate.{entry}" in from_git.shell(f"jar tf {jar}")


def test_the_deb_does_the_main_job_with_only_its_dependencies(from_git, roots, run_the_main_job):
    root = DebianRoot(roots / "deb")
    shutil.copytree(from_git / "packages", root / "packages", dirs_exist_ok=True)
    root.install("/packages/profgate_*.deb")
    assert not (root / "usr/bin/java").exists()

    run_the_main_job(root, "/usr")

    root.shell("echo '# Mine.' >>/etc/profgate/config.yaml && dpkg -i /packages/profgate_*.deb")
    assert "# Mine." in (root / "etc/profgate/config.yaml").read_text()
    root.shell("dpkg --remove profgate && test -s /var/lib/profgate/store.db && dpkg --purge profgate")
    assert root.shell("find /etc /usr /var/lib -name '*profgate*'") == ""

    # The package has left its libraries and its user, which is what the tarball asks for.
    root.shell("tar -xf /packages/profgate-*.tar.gz -C /usr/local --strip-components=1 --no-overwrite-dir")
    run_the_main_job(root, "/usr/local")

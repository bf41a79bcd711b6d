"""`profgate attach`, on JVMs that these tests start."""

import os
import shutil
import subprocess
import sys
import urllib.parse
from pathlib import Path

import pytest

from support import jvm, paths
from support.process import Process, environment

NOBODY = 65534
IS_ROOT = os.geteuid() == 0
# A mount and a PID namespace, with a /tmp of its own. The first process in it is the shell's `exec`.
CONTAINER = ["unshare", "--pid", "--mount-proc", "--kill-child"]
CONTAINER += [] if IS_ROOT else ["--map-root-user"]


@pytest.fixture
def start_shop(watch, new_folder):
    """The shop is any long-running program. `wrapper` goes before the `java` command."""

    def start(java="java", options=(), wrapper=(), jar=None):
        command = [*wrapper, java, *jvm.QUICK_START, *options, "-jar", jar or paths.shop_jar(), "0"]
        process = watch(Process("shop", command, new_folder("shop")))
        process.wait_for_log("The shop is open")
        return process

    return start


@pytest.fixture
def attach(profgate):
    return lambda *arguments, **more: profgate(
        "attach", "--jar", paths.agent_jar(), *map(str, arguments), **more
    )


def settings_for(backend):
    return ["--set", f"endpoint={backend.url}", "--set", "upload.interval=1s"]


def agent_threads(process):
    names = subprocess.check_output(["ps", "-L", "-o", "comm=", "-p", str(process.pid)], text=True)
    return [name for name in names.splitlines() if name.startswith("profgate-")]


def only_child(process):
    return int(Path(f"/proc/{process.pid}/task/{process.pid}/children").read_text())


def with_own_temp_folder(then="exec"):
    """The shop's jar stays open as descriptor 3, in case the new /tmp hides it."""
    script = f'exec 3<"$0" && mount -t tmpfs none /tmp && cat <&3 >/tmp/shop.jar && cd /tmp && {then} "$@"'
    return [*CONTAINER, "sh", "-c", script, paths.shop_jar()]


@pytest.mark.parametrize("version", [8, 25])
def test_attach_passes_settings_on_and_stop_ends_profiling(version, jdk, start_shop, attach, backend):
    shop = start_shop(jdk(version) / "bin/java")
    env = {
        "PROFGATE_ENDPOINT": backend.url,
        "PROFGATE_UPLOAD_INTERVAL": "1h",
        "OTEL_SERVICE_NAME": "caf\u00e9 100%",
        "OTEL_RESOURCE_ATTRIBUTES": "team=a%2Cb,zone=c+d",
    }
    run = attach(shop.pid, "--set", "profgate.upload.interval=1s", env=env)
    assert run.returncode == 0, run.stderr

    upload = backend.wait_for_request()
    resource = dict(urllib.parse.parse_qsl(urllib.parse.urlsplit(upload.path).query))
    assert upload.body.startswith(b"FLR\0")
    assert (resource["service.name"], resource["team"], resource["zone"]) == ("caf\u00e9 100%", "a,b", "c+d")

    assert agent_threads(shop)
    assert attach("--stop", shop.pid).returncode == 0
    shop.wait_for(lambda: not agent_threads(shop), "the agent's threads ended")
    assert shop.running and "Full thread dump" not in shop.log
    assert not Path(f"/tmp/.attach_pid{shop.pid}").exists()
    shop.stop()


def test_a_jvm_in_a_container_is_listed_and_gets_a_copy_of_the_jar(start_shop, backend, tmp_path):
    installed = tmp_path / "bin/profgate"
    for source, folder in [
        (paths.binary(), installed.parent),
        (paths.agent_jar(), tmp_path / "share/profgate"),
    ]:
        folder.mkdir(parents=True)
        shutil.copy(source, folder)
    shop = start_shop(wrapper=with_own_temp_folder(), options=["-Dpassword=secret"], jar="/tmp/shop.jar")
    pid = only_child(shop)

    inside = [
        "nsenter",
        f"--target={pid}",
        "--pid",
        *([] if IS_ROOT else ["--user", "--preserve-credentials"]),
    ]
    listing = subprocess.check_output([*inside, "unshare", "--mount-proc", installed, "attach", "--list"])
    assert listing.decode().split() == ["PID", "USER", "PROGRAM", "1", "root", "/tmp/shop.jar"]

    subprocess.run([installed, "attach", str(pid), *settings_for(backend)], env=environment(), check=True)
    assert backend.wait_for_request().body.startswith(b"FLR\0")
    assert len(list(Path(f"/proc/{pid}/root/tmp").glob("profgate-agent-*.jar"))) == 1


@pytest.mark.skipif(not IS_ROOT, reason="only root can start a JVM as another user")
def test_root_attaches_to_another_users_jvm(start_shop, attach, backend):
    become = f"exec setpriv --reuid={NOBODY} --regid={NOBODY} --clear-groups --pdeathsig=KILL"
    shop = start_shop("/usr/bin/java", wrapper=with_own_temp_folder(become), jar="/tmp/shop.jar")
    run = attach(only_child(shop), *settings_for(backend))
    assert run.returncode == 0, run.stderr
    assert backend.wait_for_request().body.startswith(b"FLR\0")


def test_a_process_that_is_no_jvm_gets_no_signal(watch, tmp_path, attach):
    program = "import signal; signal.signal(3, lambda *_: print('got SIGQUIT')); print('up'); signal.pause()"
    other = watch(Process("python", [sys.executable, "-uc", program], tmp_path))
    other.wait_for_log("up")
    run = attach(other.pid)
    assert run.returncode == 1 and b"it is not a JVM" in run.stderr
    assert other.stop() == -15 and "got SIGQUIT" not in other.log


def test_a_jvm_that_sigquit_would_end_gets_none(start_shop, attach, backend):
    shop = start_shop(options=["-Xrs"])
    assert attach("--stop", shop.pid).returncode == 0  # With -Xrs it listens from the start.
    Path(f"/tmp/.java_pid{shop.pid}").unlink()
    run = attach(shop.pid, *settings_for(backend))
    assert run.returncode == 1 and b"does not handle SIGQUIT" in run.stderr
    assert shop.running


@pytest.mark.parametrize(
    ("option", "setting", "message"),
    [
        ("-XX:+DisableAttachMechanism", "a=b", "DisableAttachMechanism; restart it with -javaagent"),
        ("-XX:-EnableDynamicAgentLoading", "a=b", "-XX:+EnableDynamicAgentLoading"),
        ("-Dplain", "labels=" + "x" * 1024, "--set config.file=PATH"),
    ],
    ids=["no attaching", "no dynamic agents", "long settings"],
)
def test_a_refusal_names_its_cure(option, setting, message, jdk, start_shop, attach, backend):
    shop = start_shop(jdk(25) / "bin/java", [option])
    run = attach(shop.pid, "--set", setting, *settings_for(backend))
    assert run.returncode == 1 and message in run.stderr.decode()
    assert shop.running and "Full thread dump" not in shop.log
    shop.stop()


@pytest.mark.parametrize("version", [8, 25])
def test_a_jar_that_is_no_agent_is_an_error(version, jdk, start_shop, attach):
    shop = start_shop(jdk(version) / "bin/java")
    run = attach("--stop", shop.pid, "--jar", paths.shop_jar())
    assert run.returncode == 1 and b"check --jar" in run.stderr, run.stderr
    shop.stop()


@pytest.mark.parametrize("arguments", ["", "0", "shop", "--jar", "--set x", "--list --stop", "--lsit"])
def test_wrong_usage_exits_with_2(arguments, profgate):
    run = profgate("attach", *arguments.split())
    assert run.returncode == 2 and b"Usage: profgate attach" in run.stderr

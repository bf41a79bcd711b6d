"""Settings that the JDK reads once work under our agent as they do under an empty one."""

import re
import zipfile

import pytest

from support.agent_jvm import CPU, chunks, matrix, of_type, work_method

# Classes that read a setting when they are initialized, or whose presence shows that one was read.
READ_ONCE = re.compile(
    r"""java\.net\.(InetAddress|Inet[46]AddressImpl|ProxySelector|Authenticator)
    |sun\.net\.(InetAddressCachePolicy|NetProperties|spi\.DefaultProxySelector|www\.http\..*)
    |sun\.nio\.ch\.(IOUtil|Net)
    |java\.util\.TimeZone|java\.time\.zone\.ZoneRulesProvider|java\.util\.(Calendar|Currency)
    |sun\.util\.locale\.provider\..*|java\.util\.ResourceBundle
    |java\.security\.(Security|SecureRandom)|sun\.security\.(jca|ssl|provider)\..*|javax\.net\.ssl\.SSLContext|javax\.crypto\..*
    |java\.util\.logging\.LogManager|javax\.management\.MBeanServerFactory
    |java\.util\.concurrent\.(ForkJoinPool|CompletableFuture)|java\.lang\.VirtualThread
    |java\.io\.File\$TempDirectory|java\.nio\.file\.TempFileHelper|java\.io\.ObjectInputFilter.*
    |java\.lang\.(ProcessImpl|UNIXProcess)|java\.awt\..*|javax\.xml\..*""",
    re.VERBOSE,
)
PATIENT = {"startup_grace": "10m", "upload_interval": "100ms"}


@pytest.fixture
def empty_agent(classes, tmp_path):
    with zipfile.ZipFile(tmp_path / "empty.jar", "w") as jar:
        jar.writestr("META-INF/MANIFEST.MF", "Premain-Class: empty.Agent\n")
        jar.write(classes / "empty/Agent.class", "empty/Agent.class")
    return f"-javaagent:{tmp_path / 'empty.jar'}"


def let_the_agent_run(jvm):
    """Waits for a second of the JVM's life, in which the agent has cut chunks and could upload."""
    jvm.wait_for_log("^ready")
    jvm.wait_for_log("^tick", 10)


def effects(jvm):
    let_the_agent_run(jvm)
    (jvm.folder / "own.security").write_text("own=read\n")
    (jvm.folder / "set").touch()
    jvm.wait_for_log("^reported")
    return jvm.log_lines("^effect")


def exports(jdk):
    return ["--add-exports=java.base/sun.net=ALL-UNNAMED"] if jdk > 8 else []


@pytest.mark.parametrize("way", ["", pytest.param(" library", marks=pytest.mark.slow)])
@pytest.mark.parametrize(
    ("jdk", "engine"), matrix((8, "async-profiler"), (17, "jfr"), (25, "async-profiler"))
)
def test_settings_made_late_in_main_take_effect(workload, backend, events, empty_agent, jdk, engine, way):
    expected = effects(
        workload("LateSettings", jdk=jdk, with_agent=False, options=[empty_agent, *exports(jdk)])
    )
    jvm = workload(
        f"LateSettings{way}", jdk=jdk, engine=engine, options=exports(jdk), proxy="none", **PATIENT
    )

    assert effects(jvm) == expected
    assert {"effect zone: Asia/Tokyo", "effect DNS cache: 7", "effect IPv6: false"} <= set(expected)
    if not way:
        # The application is on the network now, so nothing waits for the end of the grace period.
        jvm.wait_for(lambda: any(work_method(s.stack) == 0 for s in of_type(events(), CPU)), "samples")
    jvm.finish()
    assert jvm.complaints() == []


@pytest.mark.parametrize(("jdk", "engine"), matrix((17, "async-profiler"), (25, "jfr")))
def test_agent_initializes_no_class_that_reads_a_setting(workload, backend, empty_agent, jdk, engine):
    def initialized(*options, **settings):
        # JDK 8 can only log what it loads.
        log = "-Xlog:class+init" if jdk > 8 else "-verbose:class"
        jvm = workload("LateSettings", jdk=jdk, options=[log, *options], **settings)
        let_the_agent_run(jvm)
        jvm.kill()
        names = re.findall(r"(?:Initializing '|\[Loaded )([\w/.$]+)", jvm.log)
        return {name.replace("/", ".") for name in names}

    endpoint = backend.url.replace("http:", "https:")
    ours = initialized(engine=engine, endpoint=endpoint, **PATIENT)
    added = ours - initialized(empty_agent, with_agent=False)

    assert "io.profgate.internal.session.Recorder" in added
    assert set(filter(READ_ONCE.fullmatch, added)) == set()


@pytest.mark.parametrize("jdk", [17, *(pytest.param(jdk, marks=pytest.mark.slow) for jdk in (8, 11, 21, 25))])
def test_jdk_engine_starts_before_main_and_leaves_the_time_zone_open(workload, backend, jdk):
    jvm = workload("Plain timeZone", jdk=jdk, engine="jfr", startup_grace="10m")
    jvm.wait_for_log("^ready")
    jvm.finish()

    assert jvm.log_lines("^zone") == ["zone Asia/Tokyo"]
    assert jvm.log_lines("waits for") == []
    assert chunks(backend)


def test_upload_to_localhost_leaves_the_dns_cache_open(workload, backend):
    endpoint = backend.url.replace("127.0.0.1", "localhost")
    jvm = workload("LateSettings", endpoint=endpoint, startup_grace="1s", options=["-Xlog:class+init"])
    jvm.wait_for_chunks(backend, 2)

    assert jvm.log_lines("Initializing 'java/net/InetAddress'")
    assert jvm.log_lines("InetAddressCachePolicy") == []

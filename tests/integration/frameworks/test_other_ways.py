"""The ways into a framework that are no row of the table, and what is said where one falls short."""

import dataclasses
import zipfile

import pytest

from support import frameworks, paths

pytestmark = pytest.mark.slow
ORDERS = range(1, 7)
AGENT = "-javaagent:profgate-agent.jar"


def changed(name, add=(), remove="", **fields):
    row = frameworks.row(name)
    kept = [flag for flag in row.flags if not (remove and remove in flag)]
    return dataclasses.replace(row, flags=(*add, *kept), **fields)


def place_orders(orders, finish, prefix=""):
    orders.get_all(f"{prefix}/order", ORDERS)
    return finish(orders, ORDERS)


@pytest.mark.parametrize(
    "row",
    [
        changed("boot-3-webflux-with-coroutines-own", ["-Dspring.reactor.context-propagation=auto"]),
        changed("boot-3-webflux-dependency", [AGENT]),
    ],
    ids=["with Reactor's propagation", "as a dependency and a flag"],
)
def test_two_means_to_one_end_do_not_disturb_each_other(row, service, finish):
    orders = service(row)

    outcome = place_orders(orders, finish, row.prefix)

    outcome.assert_samples_carry_their_own_trace(ORDERS)
    assert orders.complaints() == []


@pytest.mark.parametrize("name", ["boot-3-mvc-own", "boot-3-mvc-dependency"])
def test_boot_on_a_flat_class_path(name, service, finish, tmp_path):
    row = frameworks.row(name)
    with zipfile.ZipFile(
        frameworks.repackage(row.build, tmp_path, own_tracing=True, with_agent=row.is_dependency)
    ) as jar:
        jar.extractall(tmp_path)
    class_path = f"{tmp_path}/BOOT-INF/classes:{tmp_path}/BOOT-INF/lib/*"
    orders = service(row, launch=["-cp", class_path, "com.example.orders.Application"])

    outcome = place_orders(orders, finish)

    outcome.assert_samples_carry_their_own_trace(ORDERS)
    assert orders.complaints() == []


def test_wrapped_operators_keep_reactors_shortcuts_and_label_what_runs_at_subscription(service, finish):
    orders = service(frameworks.row("boot-4-webflux-own"))
    assert orders.get("/shortcuts", 0) == {}
    orders.get_all("/compute", range(1, 7))
    orders.get_all("/block", range(7, 13))

    outcome = finish(orders, range(1, 13))

    outcome.assert_samples_carry_their_own_trace(range(1, 13))
    assert orders.complaints() == []


def attach(profgate, orders, gate):
    endpoint = f"endpoint={gate.url('jfr')}"
    assert profgate("attach", "--jar", paths.agent_jar(), str(orders.pid), "--set", endpoint).returncode == 0
    orders.wait_for_log(r"\[profgate\] INFO agent")


@pytest.mark.parametrize(
    "name", ["boot-3-mvc-own", "boot-4-webflux-with-coroutines-own", "quarkus-reactive-own"]
)
def test_attach_hooks_a_tracer_that_is_in_use(name, service, finish, profgate, gate):
    row = changed(name, remove=AGENT)
    orders = service(row)
    orders.get(f"{row.prefix}/order", 0)
    attach(profgate, orders, gate)

    outcome = place_orders(orders, finish, row.prefix)

    outcome.assert_samples_carry_their_own_trace(ORDERS)
    assert any(outcome.inferred(number, "reserve") for number in ORDERS)
    assert orders.complaints() == []


def test_attach_beside_opentelemetrys_agent_gives_the_cure_once_in_each_place(
    service, finish, profgate, gate
):
    orders = service(changed("boot-3-mvc-otel", remove="extensions"))
    attach(profgate, orders, gate)

    outcome = place_orders(orders, finish)

    [complaint] = orders.complaints()
    assert "-Dotel.javaagent.extensions" in complaint
    assert list(outcome.problems()) == ["no_labels"]
    assert complaint.partition("WARN ")[2] in outcome.problems()["no_labels"]


def test_with_no_tracer_all_chunks_have_the_applications_name(service, backend, tmp_path):
    jar = frameworks.repackage("boot3-mvc", tmp_path, own_tracing=False, with_agent=False)
    orders = service(changed("boot-3-mvc-own", ["-Dprofgate.upload.interval=1s"]), launch=["-jar", jar])
    orders.get("/order", 1)

    orders.wait_for(lambda: 1 in map(frameworks.order_of, backend.samples()), "the order's samples")

    assert {sample.resource["service.name"] for sample in backend.samples()} == {"orders"}
    assert orders.complaints() == []


def test_a_library_says_that_it_cannot_follow_coroutines(service, finish):
    orders = service(changed("boot-4-webflux-with-coroutines-dependency", remove="propagation"))

    outcome = place_orders(orders, finish, "/suspending")

    [complaint] = [line for line in orders.complaints() if "coroutines" in line]
    assert AGENT in complaint
    assert complaint.partition("WARN ")[2] in outcome.jvms[0]["agent"]["obstacles"]
    for sample in outcome.samples:
        number = frameworks.order_of(sample)
        assert number is None or sample.trace_id in ("", frameworks.trace_id(number))


def test_the_jdks_recorder_is_given_as_the_reason_for_no_wall_samples(service, finish):
    orders = service(changed("boot-3-mvc-own", ["-Dprofgate.engine=jfr"]))
    orders.get_all("/sleep", ORDERS)

    outcome = finish(orders, ORDERS)

    [jvm] = outcome.jvms
    [reason] = [each["explanation"] for each in jvm["outcomes"] if each["outcome"] == "no_wall_samples"]
    assert "PROFGATE_ENGINE is jfr" in reason and "PROFGATE_EVENTS" not in reason

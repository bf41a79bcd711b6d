"""The Compose file and the Kubernetes manifests, checked with no engine and no cluster."""

import functools
import json
import re
import shutil
import subprocess
from pathlib import Path

import kubernetes_validate
import pytest
import yaml

from support import dockerfile, jvm, paths

DOCKER = paths.ROOT / "docker"
MANIFESTS = sorted(path.name for path in (DOCKER / "kubernetes").iterdir())
KUBERNETES_VERSION = "1.37"
DEFAULT_CONFIG = paths.ROOT / "packaging/config.yaml"

pytestmark = pytest.mark.xdist_group("containers")


@functools.cache
def compose_services():
    command = [
        paths.container_tool("docker-compose"),
        "-f",
        DOCKER / "compose.yaml",
        "config",
        "--format=json",
    ]
    run = subprocess.run(command, capture_output=True, text=True)
    assert (run.returncode, run.stderr) == (0, "")
    return json.loads(run.stdout)["services"]


@functools.cache
def objects(name):
    path = DOCKER / "kubernetes" / name
    kustomize = [paths.container_tool("kubectl"), "kustomize", path]
    return list(yaml.safe_load_all(subprocess.check_output(kustomize) if path.is_dir() else path.read_text()))


def of_kind(name, *kinds):
    return [each for each in objects(name) if each["kind"] in kinds]


@pytest.fixture
def effective(profgate):
    """The settings that these files give, once `profgate validate` has passed them without a warning."""

    def read(*files, env=None):
        arguments = [word for file in files for word in ("--config", file)]
        checked = profgate("validate", *arguments, env=env)
        assert (checked.returncode, checked.stderr) == (0, b"")
        return yaml.safe_load(profgate("print-config", *arguments, env=env).stdout)

    return read


def ports_on_all_addresses(config):
    listeners = [config["receivers"], config["extensions"], config["service"]["telemetry"]]
    return {int(port) for port in re.findall(r'"(?:0\.0\.0\.0)?:(\d+)"', json.dumps(listeners))}


def image_settings():
    steps = dict(dockerfile.instructions()["profgate"])
    return dict(pair.split("=") for pair in steps["ENV"].split()), set(map(int, steps["EXPOSE"].split()))


def test_the_image_exposes_what_its_configuration_listens_on(effective):
    env, exposed = image_settings()
    assert env["STATE_DIRECTORY"] == "/var/lib/profgate"
    assert ports_on_all_addresses(effective(DEFAULT_CONFIG, env=env)) == exposed
    assert ports_on_all_addresses(effective(DEFAULT_CONFIG)) == set()


def test_compose_takes_the_file_and_all_that_it_names_exists():
    for service in compose_services().values():
        assert "image" in service or service["build"]["target"] in dockerfile.instructions()
        assert all(Path(volume["source"]).is_file() for volume in service.get("volumes", []))
        assert all(port["host_ip"] == "127.0.0.1" for port in service.get("ports", []))


def test_the_gateway_of_the_compose_file_gives_grafana_the_profile_that_its_link_asks_for(
    effective, gateway, pyroscope, recording
):
    services = compose_services()
    [overrides] = services["profgate"]["volumes"]
    assert services["profgate"]["command"][-1] == overrides["target"]
    exporters = effective(DEFAULT_CONFIG, overrides["source"])["exporters"]
    tempo, profiles = yaml.safe_load((DOCKER / "compose/datasources.yaml").read_text())["datasources"]
    link = tempo["jsonData"]["tracesToProfiles"]
    assert (link["datasourceUid"], profiles["url"]) == (profiles["uid"], exporters["pyroscope"]["endpoint"])

    gate = gateway(exporters={"pyroscope": exporters["pyroscope"] | {"endpoint": pyroscope.url}})
    assert gate.post_jfr(recording("ap45-spans").recent()).ok
    assert gate.stop() == 0

    assert link["profileTypeId"].startswith("wall:")
    linked = [each for each in pyroscope.accepted() if link["profileTypeId"] in each["type_ids"]]
    assert any("span_id" in sample["labels"] for each in linked for sample in each["samples"])
    assert all(tag["value"] in each["labels"] for tag in link["tags"] for each in linked)


@pytest.mark.parametrize("name", MANIFESTS)
def test_a_manifest_fits_the_kubernetes_schemas(name):
    built_in = [each for each in objects(name) if each["kind"] != "Instrumentation"]
    assert built_in
    for each in built_in:
        kubernetes_validate.validate(each, KUBERNETES_VERSION, strict=True)
    with pytest.raises(kubernetes_validate.ValidationError):
        kubernetes_validate.validate(built_in[-1] | {"spek": {}}, KUBERNETES_VERSION, strict=True)


@pytest.mark.parametrize("name", ["gateway", "kafka"])
def test_each_pod_has_a_valid_configuration_that_listens_on_its_ports(effective, tmp_path, name):
    configs = {each["metadata"]["name"]: each["data"]["config.yaml"] for each in of_kind(name, "ConfigMap")}
    [service] = of_kind(name, "Service")
    served = []
    for workload in of_kind(name, "DaemonSet", "Deployment"):
        template = workload["spec"]["template"]
        (tmp_path / "config.yaml").write_text(
            configs.pop(template["spec"]["volumes"][0]["configMap"]["name"])
        )
        [container] = template["spec"]["containers"]
        [state] = [each["value"] for each in container["env"] if each["name"] == "STATE_DIRECTORY"]
        assert {"name": "state", "mountPath": state} in container["volumeMounts"]
        ports = ports_on_all_addresses(effective(tmp_path / "config.yaml"))
        assert {port["containerPort"] for port in container["ports"]} == ports
        if service["spec"]["selector"].items() <= template["metadata"]["labels"].items():
            served.append(workload["kind"])
            assert {port["port"] for port in service["spec"]["ports"]} <= ports
    assert served == ["DaemonSet"] and not configs


def test_both_ways_in_load_the_agent_from_where_the_image_has_it():
    [instrumentation] = of_kind("shop-with-operator.yaml", "Instrumentation")
    [deployment] = of_kind("shop-with-init-containers.yaml", "Deployment")
    theirs, ours = deployment["spec"]["template"]["spec"]["initContainers"]
    assert instrumentation["spec"]["java"]["extensions"] == [
        {"image": ours["image"], "dir": "/usr/share/profgate"}
    ]
    assert ours["command"][1] == "/usr/share/profgate/profgate-agent.jar"
    version = theirs["image"].rpartition(":")[2]
    assert re.search(
        rf"^operator-javaagent .*:{version}$", (paths.ROOT / "scripts/jars.txt").read_text(), re.M
    )


@pytest.mark.alone
def test_the_agent_works_as_the_operator_lays_it_out(gateway, backend, shop, tmp_path):
    """With the Operator's own version of the OpenTelemetry agent, which is given a folder of extensions."""
    (tmp_path / "extensions").mkdir()
    shutil.copy(paths.agent_jar(), tmp_path / "extensions")
    gate = gateway(processors={"correlate": {}}, exporters={"otlp_http": backend.exporter})
    options = [option for option in jvm.reporting_to(gate, "http/protobuf") if "javaagent" not in option]
    agents = f"-javaagent:{paths.jar('operator-javaagent')} -Dotel.javaagent.extensions={tmp_path}/extensions"
    service = shop(options, env={"JAVA_TOOL_OPTIONS": agents})

    service.drive(2)

    assert "Payments#authorize" in {span.name for span in jvm.wait_for_checkouts(backend, 2)}

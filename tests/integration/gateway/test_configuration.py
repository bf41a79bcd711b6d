"""The YAML file: what people write in it, and what they are told when it is wrong."""

import json
import re
import textwrap

import pytest
import yaml

from support.paths import ROOT

PLAIN = """\
receivers:
  jfr:
    max_chunks: 500
processors:
  correlate:
    wait: 90s
exporters:
  otlp_http:
    endpoint: http://backend:4318
    retry_on_failure:
      enabled: false
service:
  memory_budget: 536870912
  pipelines:
    profiles:
      receivers: [jfr]
      processors: [correlate]
      exporters: [otlp_http]
"""


@pytest.fixture
def run(profgate, tmp_path):
    def run_with(command, *texts, arguments=(), env=None):
        options = []
        for number, text in enumerate(texts, 1):
            path = tmp_path / f"{number}.yaml"
            path.write_bytes(text if isinstance(text, bytes) else text.encode())
            options += ["--config", path]
        return profgate(command, *options, *arguments, env=env)

    return run_with


@pytest.fixture
def effective(run):
    def read(*texts, **options):
        result = run("print-config", *texts, **options)
        assert result.returncode == 0, result.stderr
        return yaml.safe_load(result.stdout)

    return read


@pytest.fixture
def problems(run, tmp_path):
    def read(*texts, **options):
        result = run("validate", *texts, **options)
        assert result.returncode == 1
        return result.stderr.decode().replace(f"{tmp_path}/", "")

    return read


SAVED_FORMS = {
    "BOM": "\ufeff" + PLAIN,
    "CRLF": PLAIN.replace("\n", "\r\n"),
    "UTF-16": PLAIN.encode("utf-16"),
    "comments": "# ours\n" + PLAIN.replace("\n", "  # why\n"),
    "document marks": f"---\n{PLAIN}---\n",
    "no last newline": PLAIN.rstrip(),
    "quoted numbers": PLAIN.replace("500", '"500"').replace("false", "'false'"),
    "Helm's numbers": PLAIN.replace("536870912", "5.36870912e+08"),
    "units": PLAIN.replace("90s", "1m30s").replace("536870912", "512MiB"),
    "capitals": PLAIN.replace("false", "False"),
    "empty sections": PLAIN.replace("service:", "extensions:\nconnectors: {}\nservice:\n  telemetry:"),
    "one name for a list": PLAIN.replace("[jfr]", "jfr"),
    "anchors and merge keys": "x-base: &base {endpoint: 'http://old', retry_on_failure: {enabled: no}}\n"
    + PLAIN.replace("    retry_on_failure:\n      enabled: false\n", "    <<: *base\n"),
    "JSON": json.dumps(yaml.safe_load(PLAIN), indent="\t"),
}


@pytest.mark.parametrize("form", SAVED_FORMS)
def test_a_file_means_the_same_however_it_was_saved(effective, form):
    settings = effective(SAVED_FORMS[form])
    assert settings == effective(PLAIN)
    assert settings["processors"]["correlate"]["wait"] == "90s"
    assert settings["service"]["memory_budget"] == "512MiB"


MISTAKES = [
    ("wait:", "wiat:", '1.yaml:6: processors.correlate: unknown key "wiat"; did you mean "wait"?'),
    ("90s", "90", "1.yaml:6: processors.correlate.wait: expected a duration with its unit"),
    ("500", "many", '1.yaml:3: receivers.jfr.max_chunks: expected a whole number, but got "many"'),
    ("536870912", "1MiB", "1.yaml:13: service.memory_budget: expected at least 16MiB"),
    ("      enabled", "    enabled", 'unknown key "enabled"; did you mean it under "'),
    ("    wait", "\twait", "this line is indented with a tab"),
    ("    wait: 90s", "    wait: 90s\n    wait: 1s", '1.yaml:7: duplicate key "wait", first on line 6'),
    ("wait: 90s", "wait:90s", "but got a single value; a key's colon needs a space"),
    (
        "  correlate:",
        "  tail_sampling:\n  correlate:",
        '"tail_sampling" is a component of the OpenTelemetry Collector that profgate lacks',
    ),
    (
        "  correlate:",
        "  corelate:",
        '1.yaml:5: processors: unknown processor "corelate"; did you mean "correlate"?',
    ),
    ("  correlate:", "  debug:\n  correlate:", '"debug" belongs under exporters'),
    ("[otlp_http]", "[otlp_htpp]", '"otlp_htpp" is not defined under exporters; did you mean "otlp_http"?'),
    (
        "[otlp_http]",
        "[]",
        '1.yaml:15: service.pipelines.profiles: needs at least one entry under "exporters"',
    ),
    ("[jfr]", "[jfr, jfr]", '"jfr" is listed twice'),
    ("    profiles:", "    profile:", 'unknown signal "profile"; did you mean "profiles"?'),
    (
        "    profiles:",
        "    traces:",
        '1.yaml:16: service.pipelines.traces.receivers: "jfr" does not handle traces, only profiles',
    ),
    ("exporters:\n", "exporter:\n", '1.yaml:7: unknown key "exporter"; did you mean "exporters"?'),
    (
        "    retry_on",
        "    sending_queue: {storage: disk}\n    retry_on",
        'sending_queue.storage: "disk" is not defined under extensions',
    ),
    (
        "false\n",
        "false\n    sending_queue: {storage: file_storage}\nextensions: {file_storage: }\n",
        '"file_storage" is not enabled; add it to service.extensions',
    ),
    (
        "false\n",
        "false\n    sending_queue: {storage: health_check}\nextensions: {health_check: }\n",
        "name an extension of one of these types: file_storage",
    ),
    (
        "  pipelines:\n",
        "  pipelines:\n    profiles/b: {receivers: jfr, processors: correlate, exporters: otlp_http}\n",
        '"correlate" already serves the pipeline profiles/b',
    ),
    ("[jfr]", "[${env:RECEIVER}]", "inside { } or [ ], put ${...} in quotes"),
    ("90s", "${vault:wait}", "1.yaml:6: expected ${env:NAME}"),
    ("90s", "${file:/no/such/file}", "/no/such/file: No such file"),
    ("90s", "*wait", "the alias *wait has no anchor"),
    ("service:", "---\nservice:", "a second YAML document"),
    ("wait: ", "wait:\u00a0", "1.yaml:6: this line has a no-break space"),
    ("receivers:", "```yaml\nreceivers:", "remove the ``` lines"),
]


@pytest.mark.parametrize("right, wrong, message", MISTAKES, ids=range(len(MISTAKES)))
def test_a_mistake_is_named_with_its_place_and_cure(problems, right, wrong, message):
    assert message in problems(PLAIN.replace(right, wrong, 1))


def test_every_problem_is_reported_at_once(problems):
    text = PLAIN.replace("wait", "wiat").replace("500", "-1").replace("[jfr]", "[jrf]")
    assert sorted(re.findall(r"^1\.yaml:(\d+):", problems(text), re.MULTILINE)) == ["16", "3", "6"]


def test_a_file_that_is_not_utf8_says_so(problems):
    assert "save the file as UTF-8" in problems(PLAIN.encode() + "# café\n".encode("cp1252"))


def test_an_empty_file_asks_for_a_pipeline(problems):
    assert "1.yaml:1: service.pipelines: there is no pipeline" in problems("")


def test_raw_chunks_cannot_follow_a_processor_that_decodes_them(problems):
    files = [
        "--set",
        "exporters.file={path: out, format: jfr}",
        "--set",
        "service.pipelines.profiles.exporters=[file]",
    ]
    assert '"file" takes raw JFR chunks, but "correlate" decodes them first' in problems(
        PLAIN, arguments=files
    )


def test_later_files_and_then_set_win(effective):
    second = "processors: {correlate: {wait: 5s, reparent: false}}\nreceivers: {jfr: }"
    changes = ["--set", "processors.correlate.wait=7s", "--set=receivers::jfr::endpoint=[::1]:4000"]
    settings = effective(PLAIN, second, arguments=changes)
    assert settings["processors"]["correlate"].items() >= {"wait": "7s", "reparent": False}.items()
    assert settings["receivers"]["jfr"].items() >= {"max_chunks": 500, "endpoint": "[::1]:4000"}.items()


def test_a_problem_names_the_file_or_option_that_it_came_from(problems):
    report = problems(PLAIN, "\nreceivers: {jfr: {max_chunks: x}}", arguments=["--set", "service.wokers=2"])
    assert "2.yaml:2: receivers.jfr.max_chunks" in report
    assert '--set: service: unknown key "wokers"; did you mean "workers"?' in report


def test_values_come_from_the_environment_and_from_files(effective, tmp_path):
    (tmp_path / "host").write_text("from-a-file\r\n")
    text = (
        PLAIN.replace("backend", f"${{file:{tmp_path}/host}}")
        .replace("500", "${CHUNKS}")
        .replace("90s", "${env:UNSET:-${env:EMPTY:-3s}}")
        .replace("[otlp_http]", "${env:EXPORTERS}")
    )
    settings = effective(text, env={"CHUNKS": "7", "EMPTY": "", "EXPORTERS": "[otlp_http]"})
    assert settings["exporters"]["otlp_http"]["endpoint"] == "http://from-a-file:4318"
    assert settings["receivers"]["jfr"]["max_chunks"] == 7
    assert settings["processors"]["correlate"]["wait"] == "3s"
    assert settings["service"]["pipelines"]["profiles"]["exporters"] == ["otlp_http"]


def test_a_value_from_the_environment_is_not_expanded_again(gateway, backend, chunk):
    password = "pa$$word${env:HOME}$x: #{"
    headers = {"x-password": "${env:PASSWORD}", "x-escaped": "$${env:PASSWORD}"}
    gate = gateway(
        exporters={"otlp_http": backend.exporter | {"headers": headers}}, env={"PASSWORD": password}
    )
    assert gate.post_jfr(chunk).ok
    sent = backend.wait_for_request().headers
    assert (sent["x-password"], sent["x-escaped"]) == (password, "${env:PASSWORD}")


def test_print_config_and_errors_show_no_secret(run):
    secrets = """\
        exporters: {otlp_http: {headers: {api-key: hunter2}, proxy_url: "http://me:hunter2@proxy:3128"}}
        extensions:
          bearertokenauth: {token: hunter2}
          basicauth: {client_auth: {username: u, password: hunter2}}
        service: {extensions: [bearertokenauth, basicauth]}
        """
    printed = run("print-config", PLAIN, textwrap.dedent(secrets))
    assert printed.stdout.count(b"[REDACTED]") == 4 and b"hunter2" not in printed.stdout + printed.stderr
    refused = run("validate", PLAIN, textwrap.dedent(secrets).replace("token: hunter2", "token:hunter2"))
    assert refused.returncode == 1 and b"hunter2" not in refused.stderr


def nested(depth):
    return "x-deep: " + "[" * depth + "]" * depth + "\n"


def doubled(times):
    return "x-0: &a0 [x]\n" + "".join(f"x-{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(times))


def keys(count):
    return "x-keys:\n" + "".join(f"  k{n}:\n" for n in range(count))


def padded(size):
    return "#" * (size - len(PLAIN) - 1) + "\n"


@pytest.mark.parametrize(
    "make, most, message",
    [
        (nested, 63, "nested more than 64 levels"),
        (doubled, 14, "more than 100000 values"),
        (keys, 4096, "more than 4096 keys"),
        (padded, 4 << 20, "4 MiB"),
    ],
)
def test_each_limit_of_the_file_holds_and_is_named(run, problems, make, most, message):
    assert run("validate", make(most) + PLAIN).returncode == 0
    assert message in problems(make(most + 1) + PLAIN)


@pytest.mark.parametrize(
    "text, flag, too_low, enough",
    [(nested(1000), "--max-yaml-depth", 1000, 1001), (doubled(15), "--max-yaml-values", 110_000, 200_000)],
    ids=["depth", "values"],
)
def test_a_flag_moves_the_limit(profgate, tmp_path, text, flag, too_low, enough):
    (tmp_path / "large.yaml").write_text(text + PLAIN)
    command = ["validate", "--config", tmp_path / "large.yaml", flag]
    assert flag.encode() in profgate(*command, str(too_low)).stderr
    assert profgate(*command, str(enough)).returncode == 0
    assert profgate(*command, "0").returncode == 2


def test_nesting_without_end_is_refused(problems):
    assert "nested more than" in problems("x-deep: " + "[" * 1_000_000)


EXAMPLES = sorted((ROOT / "config").glob("*.yaml"))


@pytest.mark.parametrize("path", EXAMPLES, ids=lambda path: path.name)
def test_each_example_is_valid_and_its_printed_form_reads_back(run, path):
    printed = run("print-config", path.read_text())
    assert (printed.returncode, printed.stderr) == (0, b"")
    assert run("print-config", printed.stdout).stdout == printed.stdout


def yaml_blocks():
    """Those that are ours: a block after a line `<!-- not profgate's -->` is another program's."""
    for page in sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md")]):
        text = page.read_text()
        for block in re.finditer(
            r"(<!-- not profgate's -->\s*)?^ *```ya?ml\n(.*?)^ *```", text, re.DOTALL | re.MULTILINE
        ):
            if not block[1]:
                yield pytest.param(
                    textwrap.dedent(block[2]), id=f"{page.name}:{text.count(chr(10), 0, block.start()) + 1}"
                )


# What a block that shows only a part may take for granted.
SURROUNDINGS = """\
receivers: {jfr: , otlp: {protocols: {http: }}}
processors: {correlate: }
exporters: {debug: }
service: {pipelines: {profiles: {receivers: [jfr], exporters: [debug]}}}
"""


@pytest.mark.parametrize("block", list(yaml_blocks()))
def test_each_yaml_block_in_the_docs_is_valid(run, tmp_path, block):
    (tmp_path / "secret").write_text("secret")
    block = re.sub(r"\$\{file:[^}]*}", f"${{file:{tmp_path}/secret}}", block)
    env = dict.fromkeys(re.findall(r"\$\{env:(\w+)}", block), "value")
    is_whole = all(
        re.search(rf"^ *{key}:", block, re.MULTILINE) for key in ("receivers", "exporters", "pipelines")
    )
    result = run("validate", *([] if is_whole else [SURROUNDINGS]), block, env=env)
    assert result.returncode == 0, result.stderr.decode()


def test_the_settings_page_is_what_the_tables_say(profgate):
    page = (ROOT / "docs" / "settings.md").read_text()
    assert profgate("components").stdout.decode() == page, "run `make settings-page`"


def test_components_shows_one_by_name(profgate):
    page = profgate("components", "otlphttp").stdout.decode()
    assert re.findall(r"^## (.*)", page, re.MULTILINE) == ["`otlp_http` exporter", "Every exporter"]
    assert "`sending_queue.storage`" in page
    assert b'did you mean "correlate"?' in profgate("components", "corelate").stderr


@pytest.mark.parametrize(
    "arguments, message",
    [
        (["--confg", "x"], "unknown option --confg; did you mean --config?"),
        (["--config"], "--config needs a value"),
        (["valdate"], 'did you mean "validate"?'),
        (["validate", "x.yaml"], "a file goes after --config"),
    ],
)
def test_wrong_usage_exits_with_2(profgate, arguments, message):
    result = profgate(*arguments)
    assert result.returncode == 2 and message in result.stderr.decode()

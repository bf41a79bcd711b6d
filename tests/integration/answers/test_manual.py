"""The examples of docs/answers.md that need two versions. tests/integration/docs runs the others."""

import os
import subprocess
import time
import zipfile

from support import jvm, manual, otlp, paths
from support.made_up import START
from support.process import environment
from support.traffic import cpu_samples

USUAL = {f"Shop.serve;Shop.{name}": 0.2 for name in ("price", "search", "render", "sign", "validate")}
STORE_EXAMPLES, CI_RECIPE = (
    block for block in manual.blocks(paths.ROOT / "docs/answers.md") if block.note == "run by test_manual.py"
)


def run(script, folder, **variables):
    (folder / "profgate").unlink(missing_ok=True)
    (folder / "profgate").symlink_to(paths.binary())
    env = environment() | {"PATH": f"{folder}:{os.environ['PATH']}"} | variables
    shell = ["bash", "-ec", script]
    return subprocess.run(
        shell, cwd=folder, env=env, capture_output=True, text=True, timeout=120, check=False
    )


def test_versions_and_times_of_a_store_are_compared(served, tmp_path):
    now_s = int(time.time()) - START // 10**9
    for version, ago_s, cores in (
        ("1.4.0", 88_200, USUAL),
        ("1.5.0", 600, USUAL | {"Shop.serve;Shop.sign": 0.4}),
    ):
        resource = otlp.RESOURCE | {"service.version": version}
        served.send(samples=cpu_samples(ago_s, cores, now_s - ago_s, resource=resource))

    results = [run(command, tmp_path) for command in STORE_EXAMPLES.commands()]

    assert len(results) == 2
    for result in results:
        assert result.returncode == 0 and "1. regression: Shop#sign takes" in result.stdout, result


def test_the_recipe_for_ci_fails_a_costlier_change(classes, tmp_path):
    for side, main in ("base", "LoadTest"), ("change", "LoadTest$Changed"):
        (tmp_path / side).mkdir()
        with zipfile.ZipFile(tmp_path / side / "load-test.jar", "w") as jar:
            jar.writestr("META-INF/MANIFEST.MF", f"Main-Class: com.example.answers.{main}\n")
            for path in classes.rglob("LoadTest*.class"):
                jar.write(path, path.relative_to(classes))
    (tmp_path / "profgate-agent.jar").symlink_to(paths.agent_jar())
    options = " ".join([*jvm.QUICK_START, f"-Djava.io.tmpdir={tmp_path}"])

    result = run(CI_RECIPE.text, tmp_path, GITHUB_STEP_SUMMARY="summary.md", JAVA_TOOL_OPTIONS=options)

    assert result.returncode == 4, result
    assert "| LoadTest#sign | regression |" in (tmp_path / "summary.md").read_text().replace("\\", "")
    assert "LoadTest.sign" in (tmp_path / "diff.svg").read_text()

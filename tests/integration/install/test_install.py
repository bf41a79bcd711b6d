"""What `make install` and `make package` lay out."""

import re
import tarfile
import zipfile
from pathlib import Path
from xml.etree import ElementTree

import pytest

from command_help import read_commands
from support.installed import unit_values
from support.paths import ROOT
from support.process import output

pytestmark = pytest.mark.xdist_group("build-folder")


def test_the_version_names_the_commit_and_is_the_same_everywhere(prefix, head):
    version = re.fullmatch(
        rf"profgate (\d+\.\d+\.\d+) \(commit {head}(-dirty)?\)\n",
        output(prefix / "bin/profgate", "--version"),
    )[1]
    assert ElementTree.parse(ROOT / "agent/pom.xml").findtext("{*}version") == version
    assert f"\n## {version}\n" in (ROOT / "CHANGELOG.md").read_text()
    manifests = "".join(path.read_text() for path in (ROOT / "docker/kubernetes").rglob("*.yaml"))
    assert set(re.findall(r"image: \S+/profgate:(\S+)", manifests)) == {version}


def test_a_new_commit_recompiles_one_file(prefix):
    records = output("ninja", "-C", ROOT / "build", "-t", "deps").split("\n\n")
    users = [record.split(":")[0] for record in records if "generated/commit.h" in record]
    assert users == ["CMakeFiles/profgate.dir/gateway/app/main.c.o"]


def test_a_second_install_keeps_the_configuration(prefix, tmp_path):
    config = tmp_path / "etc/profgate/config.yaml"
    config.parent.mkdir(parents=True)
    config.write_text("# Mine.\n")

    output("cmake", "--install", ROOT / "build", "--prefix", "/usr", env={"DESTDIR": str(tmp_path)})

    assert config.read_text() == "# Mine.\n"
    assert unit_values(tmp_path / "usr/lib/systemd/system/profgate.service", "ExecStart") == [
        "/usr/bin/profgate --config /etc/profgate/config.yaml"
    ]


def test_both_packages_hold_all_that_an_install_does(prefix, tmp_path):
    deb, tarball = (
        output(ROOT / "packaging/make-package", kind, ROOT / "build", tmp_path).strip()
        for kind in ("deb", "tarball")
    )
    installed = {str(path.relative_to(prefix)) for path in prefix.rglob("*") if path.is_file()}
    with tarfile.open(tarball) as archive:
        assert {member.name.split("/", 1)[1] for member in archive if member.isfile()} == installed
    in_deb = re.findall(
        r"^-\S+ root/root .* \./(?:usr/)?(\S+?)(?:\.gz)?$", output("dpkg-deb", "-c", deb), re.M
    )
    assert installed - set(in_deb) == {"share/zsh/site-functions/_profgate"}
    assert "share/zsh/vendor-completions/_profgate" in in_deb
    assert "libsqlite3-0" in output("dpkg-deb", "--field", deb, "Depends")


def test_the_man_page_is_clean_and_has_every_command_and_flag(prefix):
    page = prefix / "share/man/man1/profgate.1"
    assert output("mandoc", "-T", "lint", "-W", "warning", page) == ""
    text = re.sub(".\b", "", output("mandoc", "-T", "ascii", "-O", "width=500", page))
    for command in read_commands(prefix / "bin/profgate"):
        flags = {name for option in command.options for name in option.names} - {"--help"}
        assert {command.name or "profgate", *flags} <= set(re.findall(r"[\w-]+", text))
    assert f"{prefix}/share/profgate/profgate-agent.jar" in text and not re.search(r"@\w+@", text)


def test_the_notice_names_all_that_is_bundled(prefix, recording):
    notice = (prefix / "share/doc/profgate/NOTICE").read_text()
    program = (prefix / "bin/profgate").read_bytes().decode(errors="replace")
    comments = re.findall(r"<!-- ([a-z0-9@/., -]+): ", program)
    in_pages = {name for comment in comments for name in comment.split(", ")}
    with zipfile.ZipFile(prefix / "share/profgate/profgate-agent.jar") as jar:
        in_jar = {Path(name).stem for name in jar.namelist() if name.endswith((".zip", ".jar", ".so"))}
        assert jar.read("META-INF/NOTICE").decode() == notice
        assert jar.read("META-INF/LICENSE") == (ROOT / "LICENSE").read_bytes()
    link = output("ninja", "-C", ROOT / "build", "-t", "commands", "-s", "profgate")
    in_program = set(re.findall(r" /\S+/(\w+)\.a\b", link))

    assert in_pages and in_jar and in_program
    assert in_pages | in_jar | in_program <= set(re.findall(r"[\w@/-]+", notice))

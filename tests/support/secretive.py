"""Recordings that hold a secret."""

import platform
import re
import zipfile
from pathlib import Path

from support import jfr_writer, paths
from support.process import output

SECRET = "hunter2-must-stay-inside"
_SOURCE = Path(__file__).parents[1] / "integration/receivers/java/Secretive.java"
EVENTS = {
    "jdk.InitialEnvironmentVariable": "startTime:time key:String value:String",
    "jdk.ProcessStart": "startTime:time pid:long directory:String* command:String",
    "jdk.JavaExceptionThrow": "startTime:time eventThread:Thread* stackTrace:StackTrace* message:String",
}
CPU_NS = 10**7


def chunk(start_ns: int = jfr_writer.START_NS) -> jfr_writer.Chunk:
    """One CPU sample, and the secret in an environment variable."""
    made = jfr_writer.Chunk(events=EVENTS, start_ns=start_ns).settings(event="cpu", interval=CPU_NS)
    return made.sample("a.Main.run").event("InitialEnvironmentVariable", key="PASSWORD", value=SECRET)


def _run(home: Path, folder: Path, *options: str) -> bytes:
    output(home / "bin/javac", "-J-XX:TieredStopAtLevel=1", "-d", folder, _SOURCE)
    with zipfile.ZipFile(folder / "agent.jar", "w") as jar:
        jar.writestr("META-INF/MANIFEST.MF", "Premain-Class: Secretive\n")
    (folder / "flags").write_text(f"ErrorFile={SECRET}\n")
    flags = ["-XX:TieredStopAtLevel=1", f"-XX:Flags={folder}/flags", f"-XX:HeapDumpPath=/{SECRET}"]
    named = [f"-Ddb.password={SECRET}", f"-D{SECRET}", f"-javaagent:{folder}/agent.jar={SECRET}"]
    program = ["-cp", str(folder), "Secretive", SECRET]
    output(home / "bin/java", *options, *flags, *named, *program, env={"PASSWORD": SECRET})
    return (folder / f"{SECRET}.jfr").read_bytes()


def _async_profiler(folder: Path) -> str:
    machine = "arm64" if platform.machine() == "aarch64" else "x64"
    with zipfile.ZipFile(paths.jar("async-profiler")) as jar:
        return jar.extract(f"linux-{machine}/libasyncProfiler.so", folder)


def recorded_by_jdk(version: int, folder: Path) -> bytes:
    """With every event that this JDK has turned on."""
    home = paths.jdk(version)
    settings = next(home.glob("**/lib/jfr/profile.jfc")).read_text()
    (folder / "all.jfc").write_text(re.sub(r'(name="enabled"[^>]*>)false', r"\1true", settings))
    recording = f"name={SECRET},settings={folder}/all.jfc,filename={folder}/{SECRET}.jfr"
    native_agent = f"-agentpath:{_async_profiler(folder)}=title={SECRET}"
    return _run(home, folder, f"-XX:StartFlightRecording={recording}", native_agent)


def recorded_by_async_profiler(folder: Path) -> bytes:
    options = f"start,event=itimer,proc=1s,exclude={SECRET},{SECRET},file={folder}/{SECRET}.jfr"
    return _run(paths.jdk(21), folder, f"-agentpath:{_async_profiler(folder)}={options}")

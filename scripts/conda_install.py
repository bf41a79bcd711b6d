"""Installs a package from conda-forge, on a machine without micromamba.

Usage: conda_install.py FOLDER SPEC
"""

import asyncio
import sys

import rattler


async def install(folder: str, spec: str) -> None:
    records = await rattler.solve(["conda-forge"], [spec], virtual_packages=rattler.VirtualPackage.detect())
    await rattler.install(records, folder, show_progress=False)


if __name__ == "__main__":
    asyncio.run(install(*sys.argv[1:]))

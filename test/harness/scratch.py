"""Keeps a private cluster running in a folder, for work by hand.

    make scratch ARGS='up /tmp/weir'    build, install, and start or restart
    . /tmp/weir/env                     point psql and its kin at it
    make scratch ARGS='down /tmp/weir'
"""

import argparse
import shlex
from pathlib import Path

from harness import account
from harness.cluster import Cluster, Settings
from harness.installation import Installation
from harness.project import HarnessError, build_extension, parse_setting, run_tool


def exports(cluster: Cluster) -> str:
    return "".join(f"export {name}={shlex.quote(value)}\n"
                   for name, value in cluster.variables().items())


def bring_up(cluster: Cluster, settings: Settings) -> None:
    # Before the stop, so that a failed build leaves the server running.
    build_extension()
    if not cluster.installation.root.exists():
        if cluster.folder.exists() and any(cluster.folder.iterdir()):
            raise HarnessError(f"{cluster.folder} is neither empty nor a scratch cluster")
        account.make_folder(cluster.folder)
    cluster.stop("immediate")
    cluster.installation.install()
    if not cluster.data.exists():
        cluster.create()
    cluster.configure(settings)
    cluster.start()
    (cluster.folder / "env").write_text(exports(cluster))


def main() -> int:
    parser = argparse.ArgumentParser(prog="make scratch", description=__doc__,
                                     formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("action", choices=["up", "env", "down"])
    parser.add_argument("folder", type=Path)
    parser.add_argument("--set", action="append", type=parse_setting, default=[],
                        metavar="NAME=VALUE", help="a setting for `up`, which later runs keep")
    options = parser.parse_args()

    folder = options.folder.resolve()
    cluster = Cluster(Installation(folder / "postgresql"), folder)
    if options.action == "up":
        bring_up(cluster, dict(options.set))
    elif not cluster.data.exists():
        raise HarnessError(f"{folder} holds no scratch cluster")
    if options.action == "down":
        cluster.stop()
    else:
        print(exports(cluster), end="")
    return 0


if __name__ == "__main__":
    run_tool(main)

"""A minimal container engine: each process gets its own address, a read-only root, and only its
own variables and mounts. It needs a network and mounts of its own, which scripts/test-deploy gives it."""

import os
import shutil
import signal
import subprocess
import tempfile
import time
import urllib.request
from dataclasses import dataclass, field
from pathlib import Path

SKILLET = os.environ["SKILLET_BINARY"]
PROGRAMS = {"skillet": SKILLET, "nats-server": shutil.which("nats-server")}
REPOSITORY = Path(__file__).resolve().parents[2]
GATEWAY = "10.99.0.1"
TIMEOUT = 120


def run(*command, status=0, **options):
    ran = subprocess.run(
        [str(word) for word in command], check=False, capture_output=True, text=True, **options
    )
    assert ran.returncode == status, f"{command} gave {ran.returncode}: {ran.stdout}{ran.stderr}"
    return ran.stdout if status == 0 else ran.stdout + ran.stderr


def until(what, check):
    give_up = time.monotonic() + TIMEOUT
    while not (found := check()):
        assert time.monotonic() < give_up, f"gave up waiting until {what}"
        time.sleep(0.1)
    return found


def fetch(url):
    """Returns the response's body, or None if the request did not succeed."""
    try:
        with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(url, timeout=5) as answer:
            return answer.read()
    except OSError:
        return None


@dataclass
class Container:
    names: list
    command: list
    env: dict
    # Maps each path in the container to the host's file or folder, and whether the mount is read-only.
    mounts: dict
    user: int = 65532
    address: str = ""
    process: subprocess.Popen = field(default=None, repr=False)

    def signal(self, number):
        os.kill(int(run("pgrep", "-P", self.process.pid)), number)


class Engine:
    def __init__(self):
        self.folder = Path(tempfile.mkdtemp())
        self.containers = []
        self.hosts = self.folder / "hosts"
        self.hosts.write_text("127.0.0.1 localhost\n")
        run("mount", "--bind", self.hosts, "/etc/hosts")
        run("mount", "-t", "tmpfs", "none", "/run")
        run("ip", "link", "set", "lo", "up")
        run("ip", "link", "add", "pods", "up", "type", "bridge")
        run("ip", "address", "add", f"{GATEWAY}/24", "dev", "pods")

    def new_folder(self):
        return Path(tempfile.mkdtemp(dir=self.folder))

    def add(self, container):
        """Gives the container an address, to which its DNS names then resolve."""
        number = len(self.containers) + 2
        self.containers.append(container)
        container.address, link = f"10.99.0.{number}", f"pod{number}"
        run("ip", "netns", "add", container.address)
        run(
            "ip",
            "link",
            "add",
            link,
            "up",
            "master",
            "pods",
            "type",
            "veth",
            "peer",
            "eth0",
            "netns",
            container.address,
        )
        for step in ["link set lo up", "link set eth0 up", f"address add {container.address}/24 dev eth0"]:
            run("nsenter", f"--net=/run/netns/{container.address}", "ip", *step.split())
        with self.hosts.open("a") as hosts:
            hosts.write(f"{container.address} {' '.join(container.names)}\n")
        return container

    def start(self, container):
        program = container.command[0]
        mounts = {
            path: (path, True)
            for path in ["/usr/lib", "/lib", "/lib64", "/proc", "/etc/ssl", "/etc/hosts"]
            if Path(path).exists()
        }
        mounts |= {f"/bin/{program}": (PROGRAMS[program], True), **container.mounts}
        command = [
            "nsenter",
            f"--net=/run/netns/{container.address}",
            "bwrap",
            "--die-with-parent",
            "--unshare-user",
        ]
        command += ["--uid", str(container.user), "--cap-drop", "ALL", "--dev", "/dev", "--clearenv"]
        for inside, (outside, read_only) in mounts.items():
            command += ["--ro-bind" if read_only else "--bind", str(outside), inside]
        for name, value in {"PATH": "/bin", **container.env}.items():
            command += ["--setenv", name, value]
        with self.log(container).open("a") as log:
            container.process = subprocess.Popen(
                [*command, "--remount-ro", "/", *container.command], stdout=log, stderr=log
            )

    def wait_for(self, container, port, path):
        def answers():
            assert container.process.poll() is None, (
                f"{container.names[0]} ended: {self.log(container).read_text()}"
            )
            return fetch(f"http://{container.address}:{port}{path}") is not None

        until(f"{container.names[0]} answers {path}", answers)

    def log(self, container):
        return self.folder / f"{container.address}.log"

    def stop_all(self):
        for container in self.containers:
            if container.process:
                container.process.send_signal(signal.SIGKILL)
                container.process.wait()

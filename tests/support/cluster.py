"""A two-node SLURM with pretend GPUs. It has its own network namespace, on loopback alone."""

import os
import shutil
import socket
import stat
import subprocess
import tempfile
import time
from contextlib import ExitStack, contextmanager
from pathlib import Path

PROGRAMS = ("slurmctld", "slurmd", "sbatch", "srun", "munged", "mungekey", "ip", "nsenter")
NODES = ("east", "west")
GPU_TYPES = ("a100", "a100", "v100", "v100")


def why_unavailable():
    if os.geteuid() != 0:
        return "starting a SLURM cluster needs root"
    if missing := [program for program in PROGRAMS if not shutil.which(program)]:
        return f"SLURM is not installed (no {', '.join(missing)})"
    return None


def wait_for(condition, what, seconds=240):
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        time.sleep(0.2)
    return value


class Cluster:
    def __init__(self, folder, namespace):
        self.daemons = {}
        self._log = folder / "daemons.log"
        self.prefix = ["nsenter", f"--net=/run/netns/{namespace}"]
        self.env = {
            "SLURM_CONF": str(folder / "slurm.conf"),
            "PATH": f"{folder / 'bin'}:{os.environ['PATH']}",
            "TMPDIR": str(folder / "tmp"),
        }

    def start(self, name, *command):
        with self._log.open("a") as log:
            self.daemons[name] = subprocess.Popen(
                [*self.prefix, *command], env=os.environ | self.env, stderr=log, stdout=log
            )

    def kill(self, name):
        self.daemons[name].kill()
        self.daemons.pop(name).wait()

    def boot(self, node):
        """A node has its own processes, which all die with it, and its own empty TMPDIR."""
        own = ("unshare", "--pid", "--fork", "--kill-child", "--mount-proc")
        script = f'mount -t tmpfs tmpfs "$TMPDIR" || exit; slurmd -D -N {node} & wait'
        self.start(node, *own, "sh", "-c", script)

    def wait_until_idle(self):
        states = ("sinfo", "-h", "-N", "-p", "cpus", "-o", "%T")
        wait_for(lambda: self.call(*states).split() == ["idle"] * len(NODES), "idle nodes", 90)

    @contextmanager
    def without(self, node):
        """As after a power cut, but with no wait for the controller to notice."""
        self.kill(node)
        self.call("scontrol", "update", f"NodeName={node}", "State=DOWN", "Reason=lost")
        try:
            yield
        finally:
            self.boot(node)
            self.call("scontrol", "update", f"NodeName={node}", "State=RESUME")

    def preempt(self, node):
        """Take a whole node for a moment, with a job of higher priority."""
        request = ("-p", "owner", "-w", node, "-c", "4", "--mem=100", "-o", os.devnull)
        self.call("sbatch", *request, "--wrap=true")

    def forget_jobs(self):
        """Start the controller again, without its state."""
        self.kill("controller")
        self.start("controller", "slurmctld", "-D", "-c")

    def call(self, *command):
        return subprocess.run(
            [*self.prefix, *command], env=os.environ | self.env, capture_output=True, text=True
        ).stdout

    def jobs(self, states="all"):
        """Each job that the controller remembers, oldest first."""
        keys = ("id", "state", "comment", "account", "partition", "minutes", "request", "gpus")
        keys += ("node",)
        columns = ("JobID", "State", "Comment", "Account", "Partition", "TimeLimit")
        layout = ",".join(
            f"{name}:|" for name in (*columns, "tres-alloc", "tres-per-job", "NodeList")
        )
        lines = self.call("squeue", "-h", f"--states={states}", "-S", "i", "-O", layout)
        return [dict(zip(keys, line.split("|"), strict=False)) for line in lines.splitlines()]

    def drain(self):
        wait_for(lambda: not self.jobs("PD,R,CG"), "the queue to empty")


def _configure(folder):
    host = socket.gethostname().partition(".")[0]
    for name in ("state", "bin", "tmp", *(f"spool-{node}" for node in NODES)):
        (folder / name).mkdir()
    (folder / "tmp").chmod(0o1777)
    devices = []
    for number, kind in enumerate(GPU_TYPES):
        device = folder / f"gpu{number}"
        os.mknod(device, stat.S_IFCHR | 0o666, os.stat(os.devnull).st_rdev)  # noqa: PTH116
        devices.append(f"Name=gpu Type={kind} File={device}\n")
    (folder / "gres.conf").write_text("".join(devices))
    settings = {
        "ClusterName": "effrob",
        "SlurmctldHost": f"{host}(127.0.0.1)",
        "CommunicationParameters": "NoCtldInAddrAny,NoInAddrAny",
        "AuthInfo": f"socket={folder}/munge.socket",
        "StateSaveLocation": folder / "state",
        "SlurmdSpoolDir": folder / "spool-%n",
        "SlurmctldPidFile": folder / "controller.pid",
        "SlurmdPidFile": folder / "%n.pid",
        "ProctrackType": "proctrack/linuxproc",
        "SelectType": "select/cons_tres",
        "SelectTypeParameters": "CR_Core_Memory",
        "SlurmdParameters": "config_overrides",
        "SchedulerParameters": "batch_sched_delay=0",
        "MinJobAge": 3600,
        "KillWait": 2,
        "GresTypes": "gpu",
        "PreemptType": "preempt/partition_prio",
        "PreemptMode": "CANCEL",
        "ReturnToService": 2,
    }
    lines = [f"{key}={value}" for key, value in settings.items()]
    lines += [
        f"NodeName={node} NodeHostname={host} NodeAddr=127.0.0.1 Port={port} CPUs=4 "
        "RealMemory=99000 Gres=gpu:a100:2,gpu:v100:2"
        for port, node in enumerate(NODES, 17001)
    ]
    partitions = ("cpus Default=YES", "gpus", "owner PriorityTier=10", "hidden Hidden=YES")
    lines += [f"PartitionName={partition} Nodes=ALL" for partition in partitions]
    (folder / "slurm.conf").write_text("\n".join(lines) + "\n")
    # The jobstep plugin clears SLURM_* variables before it calls srun.
    srun = folder / "bin/srun"
    srun.write_text(
        f'#!/bin/sh\nexport SLURM_CONF={folder}/slurm.conf\nexec {shutil.which("srun")} "$@"\n'
    )
    srun.chmod(0o755)
    subprocess.run(["mungekey", "--create", f"--keyfile={folder}/munge.key"], check=True)


@contextmanager
def running_cluster():
    namespace = f"effrob-test-{os.getpid()}"
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        folder.chmod(0o755)  # for users other than root
        cluster = Cluster(folder, namespace)
        _configure(folder)
        subprocess.run(["ip", "netns", "add", namespace], check=True)
        stack.callback(subprocess.run, ["ip", "netns", "delete", namespace])
        stack.callback(lambda: [cluster.kill(name) for name in [*cluster.daemons][::-1]])
        cluster.call("ip", "link", "set", "lo", "up")
        # getaddrinfo ignores IPv4 while 127.0.0.1 is the only address.
        cluster.call("ip", "address", "add", "127.0.0.2/8", "dev", "lo")
        files = ("socket", "key", "pid", "seed")
        options = [f"--{k}{'' if k == 'socket' else '-file'}={folder}/munge.{k}" for k in files]
        cluster.start("munged", "munged", "--foreground", "--force", "--origin=127.0.0.1", *options)
        wait_for((folder / "munge.socket").exists, "munged", 30)
        cluster.start("controller", "slurmctld", "-D", "-c")
        for node in NODES:
            cluster.boot(node)
        cluster.wait_until_idle()
        yield cluster

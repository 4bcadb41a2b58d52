"""The real programs that tests start, each on loopback."""

import getpass
import glob
import json
import os
import shutil
import signal
import socket
import subprocess
import tempfile
import time
import uuid
from contextlib import ExitStack, contextmanager
from pathlib import Path

import fsspec
import pytest

S3_KEY, S3_SECRET = "test-key", "test-secret"
POSTGRES_PASSWORD = "test-password"
CACHE = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache")) / "scalegate"  # .ci/run installs here


def program(*names, path=None):
    """The first of these programs that is installed. Without one, a test skips on a user's machine and fails in CI."""
    for name in names:
        if found := shutil.which(name, path=path):
            return found
    return (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{names[0]} is not installed")


def free_port():
    return free_ports(1)[0]


def free_ports(count):
    with ExitStack() as stack:
        return [stack.enter_context(socket.create_server(("127.0.0.1", 0))).getsockname()[1] for _ in range(count)]


@contextmanager
def running(command, folder, ready, stop=subprocess.Popen.kill, **options):
    """A server, from the moment that `ready` stops raising."""
    log = Path(folder, "server.log")
    with log.open("w") as out, subprocess.Popen(command, stdout=out, stderr=out, cwd=folder, **options) as server:
        try:
            deadline = time.monotonic() + 120
            while True:
                try:
                    ready()
                    break
                except Exception as error:
                    if server.poll() is not None or time.monotonic() > deadline:
                        pytest.fail(f"{command[0]} did not start: {error}\n{log.read_text()[-2000:]}")
                    time.sleep(0.1)
            yield
        finally:
            stop(server)


@pytest.fixture(scope="session")
def s3_server(tmp_path_factory):
    """SeaweedFS, or else moto, with a bucket named `tests`. Yields the environment that a client needs."""
    from botocore.config import Config
    from botocore.session import Session

    found = program("weed", "moto_server", path=f"{CACHE}/s3/bin{os.pathsep}{os.environ['PATH']}")
    folder, ports = tmp_path_factory.mktemp("s3"), free_ports(8)
    environment = {
        "AWS_ENDPOINT_URL": f"http://127.0.0.1:{ports[0]}",
        "AWS_ENDPOINT_URL_S3": f"http://127.0.0.1:{ports[0]}",
        "AWS_ACCESS_KEY_ID": S3_KEY,
        "AWS_SECRET_ACCESS_KEY": S3_SECRET,
        "AWS_DEFAULT_REGION": "us-east-1",
        "AWS_CONFIG_FILE": os.devnull,
        "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
        "AWS_EC2_METADATA_DISABLED": "true",
        "no_proxy": "127.0.0.1,localhost",
    }
    with _only_this_aws(environment):
        client = Session().create_client("s3", config=Config(retries={"total_max_attempts": 1}))

    def ready():
        if not client.list_buckets()["Buckets"]:
            client.create_bucket(Bucket="tests")
        client.put_object(Bucket="tests", Key="ready", Body=b"x" * 4096)

    moto = [found, "--host", "127.0.0.1", "--port", str(ports[0])]
    with running(_seaweed(found, folder, ports) if Path(found).name == "weed" else moto, folder, ready):
        client.close()
        yield environment
    for port in ports:  # SeaweedFS has no option for where these go
        for left in Path("/tmp").glob(f"seaweedfs-*-grpc-{port}.sock"):
            left.unlink()


@pytest.fixture
def s3(s3_server):
    """A fresh `s3://bucket/prefix`, which child processes can reach too."""
    with _only_this_aws(s3_server):
        fsspec.get_filesystem_class("s3").clear_instance_cache()
        yield f"s3://tests/{uuid.uuid4().hex[:12]}"


@contextmanager
def _only_this_aws(environment):
    with pytest.MonkeyPatch.context() as patch:
        for name in [name for name in os.environ if name.startswith(("AWS_", "FSSPEC_S3"))]:
            patch.delenv(name)
        for name, value in environment.items():
            patch.setenv(name, value)
        yield


def _seaweed(weed, folder, ports):
    keys = [{"accessKey": S3_KEY, "secretKey": S3_SECRET}]
    user = {"name": "tests", "credentials": keys, "actions": ["Admin", "Read", "Write", "List", "Tagging"]}
    (folder / "users.json").write_text(json.dumps({"identities": [user]}))
    listeners = [f"{part}.port{kind}" for part in ("s3", "master", "volume", "filer") for kind in ("", ".grpc")]
    return [
        weed,
        "-logtostderr",
        "server",
        *"-s3 -dir=. -ip=127.0.0.1 -ip.bind=127.0.0.1 -master.telemetry=false -master.peers=none".split(),
        *"-s3.config=users.json -s3.port.iceberg=0 -s3.localSocket=s3.sock -filer.localSocket=filer.sock".split(),
        *"-master.volumeSizeLimitMB=64 -volume.max=32 -volume.minFreeSpace=0".split(),
        *(f"-{name}={port}" for name, port in zip(listeners, ports, strict=True)),
    ]


@pytest.fixture(scope="session")
def postgres_server():
    """The URL of a PostgreSQL that asks for a password, without a database's name."""
    import psycopg

    folders = [*sorted(glob.glob("/usr/lib/postgresql/*/bin"), reverse=True), os.environ["PATH"]]
    initdb = Path(program("initdb", path=os.pathsep.join(folders)))
    user = "nobody" if os.geteuid() == 0 else None  # it refuses to run as root
    port = free_port()
    url = f"postgresql://tests:{POSTGRES_PASSWORD}@127.0.0.1:{port}"
    with tempfile.TemporaryDirectory() as folder:  # pytest's own folders are closed to other users
        Path(folder, "password").write_text(POSTGRES_PASSWORD)
        if user:
            shutil.chown(folder, user)
        options = "-D data -U tests --pwfile password --auth scram-sha-256 -E UTF8 --locale C --no-sync"
        subprocess.run([initdb, *options.split()], cwd=folder, user=user, check=True, stdout=subprocess.DEVNULL)
        command = [initdb.with_name("postgres"), "-D", "data", "-h", "127.0.0.1", "-p", str(port), "-k", "", "-F"]
        with running(command, folder, lambda: psycopg.connect(f"{url}/postgres").close(), _quit, user=user):
            yield url


@pytest.fixture
def postgres(postgres_server):
    """The URL of a fresh database."""
    import psycopg

    name = f"db_{uuid.uuid4().hex[:12]}"
    with psycopg.connect(f"{postgres_server}/postgres", autocommit=True) as connection:
        connection.execute(f"create database {name}")
    return f"{postgres_server}/{name}"


def _quit(server):
    """Unlike a kill, this has PostgreSQL end its children and free its shared memory."""
    server.send_signal(signal.SIGQUIT)


@pytest.fixture(scope="session")
def ssh_server(tmp_path_factory):
    """OpenSSH, which serves only SFTP and only to one key. Yields its address, and a home folder with that key."""
    sshd = program("sshd", path=f"/usr/sbin{os.pathsep}{os.environ['PATH']}")
    home, port = tmp_path_factory.mktemp("ssh"), free_port()
    (home / ".ssh").mkdir()
    for key in ("host", ".ssh/id_ed25519"):
        subprocess.run([program("ssh-keygen"), "-q", "-t", "ed25519", "-N", "", "-f", home / key], check=True)
    if os.geteuid() == 0:
        os.makedirs("/run/sshd", exist_ok=True)
    settings = [
        f"ListenAddress 127.0.0.1:{port}",
        f"HostKey {home}/host",
        f"AuthorizedKeysFile {home}/.ssh/id_ed25519.pub",
        "AuthenticationMethods publickey",
        "StrictModes no",
        "UsePAM yes",
        "PidFile none",
        "Subsystem sftp internal-sftp",
        "ForceCommand internal-sftp",
    ]
    (home / "config").write_text("\n".join(settings))
    command = [sshd, "-D", "-e", "-f", home / "config"]
    with running(command, home, lambda: socket.create_connection(("127.0.0.1", port)).close()):
        yield f"{getpass.getuser()}@127.0.0.1:{port}", home


@pytest.fixture
def sftp(ssh_server, tmp_path_factory, monkeypatch):
    """The URL of a fresh folder on that server, and the same folder on the disk."""
    monkeypatch.setenv("HOME", str(ssh_server[1]))
    monkeypatch.delenv("SSH_AUTH_SOCK", raising=False)
    folder = tmp_path_factory.mktemp("sftp")
    return f"sftp://{ssh_server[0]}{folder}", folder


@pytest.fixture
def nginx(tmp_path_factory, monkeypatch):
    """A folder, and its URL on two sites: one with ranges and Last-Modified, and a bare one that compresses."""
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    found = program("nginx", path=f"/usr/sbin{os.pathsep}{os.environ['PATH']}")
    folder, (full, bare) = tmp_path_factory.mktemp("nginx"), free_ports(2)
    (folder / "site").mkdir()
    spools = "".join(f"{kind}_temp_path .;" for kind in ("client_body", "proxy", "fastcgi", "uwsgi", "scgi"))
    (folder / "config").write_text(
        f"""daemon off; master_process off; pid pid; error_log stderr; events {{}}
        http {{
            {spools} access_log off; root site; autoindex on; etag off;
            server {{ listen 127.0.0.1:{full}; location /busy {{ return 503; }} }}
            server {{ listen 127.0.0.1:{bare}; max_ranges 0; gzip on; gzip_types *; }}
        }}"""
    )
    with running(
        [found, "-p", folder, "-c", "config"], folder, lambda: socket.create_connection(("127.0.0.1", bare)).close()
    ):
        yield folder / "site", {"full": f"http://127.0.0.1:{full}", "bare": f"http://127.0.0.1:{bare}"}


@pytest.fixture(params=["disk", "s3"])
def root(request, here):
    """A folder for a store and outputs, of each kind."""
    return request.getfixturevalue("s3") if request.param == "s3" else str(here)

"""The two npm packages that we use, each from its makers, and pinned by version and checksum."""

import os
import shutil
import subprocess
import tarfile
from dataclasses import dataclass

from filelock import FileLock

from leafzoo._utils.files import cache_folder
from leafzoo.datasets.download.fetch import fetch
from leafzoo.datasets.registry import RemoteFile
from leafzoo.errors import DownloadError

_PUBLIC_REGISTRY = "https://registry.npmjs.org"


@dataclass(frozen=True)
class Package:
    name: str
    version: str
    size: int
    sha256: str

    def read(self, *paths: str) -> list[bytes]:
        """These files of the package, which is downloaded into the cache once and checked at each use."""
        name, folder = f"{self.name}-{self.version}.tgz", cache_folder() / "npm"
        address = f"{_registry().rstrip('/')}/{self.name}/-/{name}"
        folder.mkdir(parents=True, exist_ok=True)
        try:
            with FileLock(folder / f".{name}.lock"):
                archive = fetch(RemoteFile(name, self.size, f"sha256:{self.sha256}", address), folder)
        except DownloadError as error:
            raise DownloadError(
                f"cannot download {self.name} {self.version} from the npm registry: {error}. Set "
                f"NPM_CONFIG_REGISTRY to a mirror, or run `npm pack {self.name}@{self.version}` elsewhere "
                f'and put the file into "{folder}".'
            ) from error
        found = dict.fromkeys((f"package/{path}" for path in paths), b"")
        with tarfile.open(archive) as members:
            for member in members:
                if member.name in found and (file := members.extractfile(member)):
                    found[member.name] = file.read()
                    if all(found.values()):
                        break
        return list(found.values())


ONNXRUNTIME_WEB = Package(
    "onnxruntime-web",
    "1.31.1",
    34_586_352,
    "bdccdb9fbb9ab537247c0c734e9b1d2b1b338b4f2a09faa58f0dc1cfa27c312c",
)
SWAGGER_UI = Package(
    "swagger-ui-dist", "5.36.1", 3_559_459, "00ddfbbc95b0146270b25a5286ddd95daff233e5efc149431e5f89ee1e6de9c4"
)


def _registry() -> str:
    """npm's own setting. Where npm is installed, it knows what its files of settings say."""
    chosen = os.environ.get("npm_config_registry") or os.environ.get("NPM_CONFIG_REGISTRY")  # noqa: SIM112
    if not chosen and (npm := shutil.which("npm")):
        asked = subprocess.run([npm, "config", "get", "registry"], capture_output=True, text=True)
        chosen = asked.stdout.strip() if asked.returncode == 0 else None
    return chosen or _PUBLIC_REGISTRY

"""What the hub asks of a built-in adapter's `account` module."""

from collections.abc import Iterable
from dataclasses import dataclass
from fnmatch import fnmatchcase


@dataclass(frozen=True, kw_only=True)
class Variables:
    """The variables that choose whose account a CLI uses, at which provider and with which model.

    The module has one, as `VARIABLES`. A task and a schedule keep these, but never a secret's value.
    """

    home: str  # names the folder of its login and its sessions
    default_home: str  # that folder where `home` is unset, from the user's home folder
    stores: tuple[str, ...] = ()  # move a part of that folder elsewhere
    choices: tuple[str, ...] = ()  # globs of those that choose a provider or a model, and hold no secret
    secrets: tuple[str, ...] = ()  # each takes the place of the saved login
    project_folder: str | None = None  # a project's folder whose files are laid out as those in `home`

    @property
    def places(self) -> tuple[str, ...]:
        return self.home, *self.stores

    def has(self, name: str) -> bool:
        return name in (*self.places, *self.secrets) or any(fnmatchcase(name, glob) for glob in self.choices)

    def addresses_in(self, names: Iterable[str]) -> list[str]:
        """Those that name the server to which a login is sent."""
        return [name for name in names if name.endswith(("_URL", "_ENDPOINT")) and self.has(name)]


AWS = ("AWS_PROFILE", "AWS_REGION", "AWS_DEFAULT_REGION", "AWS_CONFIG_FILE", "AWS_SHARED_CREDENTIALS_FILE")
GOOGLE_CLOUD = (
    *("GOOGLE_CLOUD_PROJECT", "GOOGLE_CLOUD_PROJECT_ID", "GOOGLE_CLOUD_QUOTA_PROJECT", "GCLOUD_PROJECT"),
    *("GOOGLE_CLOUD_LOCATION", "GOOGLE_APPLICATION_CREDENTIALS", "CLOUDSDK_CONFIG"),
)

"""Reading a CLI's own settings, logins and rules."""

from schemas.upgrade_hook import restart_if_old

restart_if_old()

"""Only a process of 0.1.0 imports this, after an upgrade in place."""

from schemas.upgrade_hook import restart

restart()

"""The built-in agent."""

from schemas.upgrade_hook import restart_if_old

restart_if_old()

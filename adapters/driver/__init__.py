"""What the adapters share to run a turn."""

from schemas.upgrade_hook import restart_if_old

restart_if_old()

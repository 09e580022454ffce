"""This machine's processes and folders, and all that differs between POSIX and Windows."""

from schemas.upgrade_hook import restart_if_old

restart_if_old()

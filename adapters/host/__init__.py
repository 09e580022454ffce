"""This machine's processes and folders, and all that differs between POSIX and Windows."""

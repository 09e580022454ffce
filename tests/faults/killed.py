"""`killed.py LANDMARK N ARGUMENT...` is aahub, killed N steps after the first step that holds LANDMARK.

A step is an SQL statement that writes, a change to a file, a connection, or the start of a process. Counting
steps, not time, reaches the same places on a slow machine. If the command ends first, it is killed then.
"""

import atexit
import os
import signal
import sqlite3
import sys

import aahub

EVENTS = {"subprocess.Popen", "socket.connect", "os.rename", "os.remove", "os.chmod", "fcntl.flock"}
landmark, steps_left = sys.argv.pop(1), int(sys.argv.pop(1))
has_passed = False


def die():
    os.kill(os.getpid(), signal.SIGKILL)


def step(text):
    global has_passed, steps_left
    has_passed = has_passed or landmark in text
    if has_passed:
        if steps_left == 0:
            die()
        steps_left -= 1


def on_event(event, arguments):
    opens_to_write = event == "open" and arguments[2] & (os.O_WRONLY | os.O_RDWR)
    if (event in EVENTS or opens_to_write) and "__pycache__" not in str(arguments[0]):
        step(f"{event} {arguments[0]}")


def connect(*arguments, real=sqlite3.connect, **options):
    connection = real(*arguments, **options)
    connection.set_trace_callback(lambda statement: statement.startswith("SELECT") or step(statement))
    return connection


sqlite3.connect = connect
sys.addaudithook(on_event)
atexit.register(lambda: has_passed and die())
aahub.main()

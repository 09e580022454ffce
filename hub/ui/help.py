"""What `?` shows. The keys of each screen are in the bar at its foot."""

from rich.console import Group

from hub.ui.text import facts_grid, plain

_EVERYWHERE = {
    "0-5, F1-F6": "Go to a screen. In a text field only the F keys do; F6 is the inbox.",
    "Tab": "Go to the next part of the screen.",
    "↑ ↓": "Move in a list, or scroll. So do PgUp and PgDn.",
    "Esc": "Close a dialog, or leave a text field.",
    "q, Ctrl-Q": "Quit. Tasks go on in the background; the chat stops.",
    "Mouse": "Click a tab, a row, or a key at the foot. Drag to select text; Ctrl-C copies it.",
}
_SCREENS = {
    "Inbox": "What waits for you, and what has ended since you last looked.",
    "Agents": "Which agents work, and how to mend the others.",
    "Sessions": "Find any agent's session, resume it, or hand it on.",
    "Tasks": "Follow tasks, answer their requests, accept their work.",
    "Chat": "Talk to the built-in agent and its team.",
    "Schedules": "Start tasks at a time, or when something changes.",
}


def help_text() -> Group:
    foot = plain("The bar at the foot lists what can be done with the chosen row.", "italic")
    return Group(facts_grid(_EVERYWHERE), "", facts_grid(_SCREENS), "", foot)

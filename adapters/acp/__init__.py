"""The Agent Client Protocol, for Gemini CLI and for any agent that the user adds by its command."""

"""The operating system: folders, signals, child processes and quoting."""
